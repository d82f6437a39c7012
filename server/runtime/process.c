#include "server/runtime/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "optimizer/base/clock.h"

#define STREAM_COUNT 3

/* Bounds what it can print. */
#define FILE_SIZE_MAX_BYTES ((rlim_t)256 << 20)

/* What a runtime needs to find its libraries and devices. Any other variable may be a secret. */
static const char *const passed_on[] = {
    "PATH=",
    "LD_LIBRARY_PATH=",
    "CUDA_VISIBLE_DEVICES=",
    "CUDA_DEVICE_ORDER=",
    "HIP_VISIBLE_DEVICES=",
    "ROCR_VISIBLE_DEVICES=",
    "HSA_OVERRIDE_GFX_VERSION=",
};

struct environment {
    const char *entries[COUNT_OF(passed_on) + 5];
    char home[PATH_MAX + sizeof "HOME="], temporary[PATH_MAX + sizeof "TMPDIR="];
};

static void environment_init(struct environment *environment, const char *home)
{
    snprintf(environment->home, sizeof environment->home, "HOME=%s", home);
    snprintf(environment->temporary, sizeof environment->temporary, "TMPDIR=%s", home);
    const char **next = environment->entries;
    *next++ = environment->home;
    *next++ = environment->temporary;
    *next++ = "LC_ALL=C.UTF-8";
    *next++ = "ORT_DISABLE_TELEMETRY=1";
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        char **entry = environ;
        while (*entry && strncmp(*entry, passed_on[i], strlen(passed_on[i])) != 0)
            entry++;
        if (*entry)
            *next++ = *entry;
    }
    *next = NULL;
}

/* From here to `become`, the code runs after a fork and so may only make system calls. */

static bool keep_only_streams(const int *streams)
{
    /* In two steps, as one of them may have a number below 3 itself. */
    int copies[STREAM_COUNT];
    for (int i = 0; i < STREAM_COUNT; i++)
        copies[i] = fcntl(streams[i], F_DUPFD, STREAM_COUNT);
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (copies[i] < 0 || dup2(copies[i], i) < 0)
            return false;
    }
    closefrom(STREAM_COUNT);
    return true;
}

/* If the machine runs out of memory before the limit is reached, the kernel spares the service. */
static void volunteer_for_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t ignored = write(fd, "1000", strlen("1000"));
    (void)ignored;
    close(fd);
}

static _Noreturn void become(const struct process *process, const struct environment *environment,
                             pid_t parent)
{
    if (setpgid(0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        !keep_only_streams(process->streams))
        _exit(PROCESS_NOT_STARTED);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_SIZE_MAX_BYTES, FILE_SIZE_MAX_BYTES});
    volunteer_for_oom_killer();
    execvpe(process->args[0], (char *const *)process->args, (char *const *)environment->entries);
    _exit(PROCESS_NOT_STARTED);
}

/*
 * It is measured and not capped, because a cap on address space stops GPU drivers, which reserve
 * terabytes, and makes a lack of memory look like any other crash.
 */
static uint64_t memory_bytes(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/statm", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    char *rest = text + strcspn(text, " ");
    uint64_t resident = strtoull(rest, &rest, 10);
    uint64_t of_files = strtoull(rest, NULL, 10);
    return resident > of_files ? (resident - of_files) * (uint64_t)getpagesize() : 0;
}

/* It leaves the process unreaped, so that its number cannot yet pass to another. */
static enum status supervise(const struct process *process, pid_t pid, const struct watch *watch,
                             struct process_end *end, struct error *err)
{
    double deadline_s = monotonic_s() + (double)process->timeout_s;
    while (!watch_pause(watch, -1, err)) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
            return error_from_errno(err, "wait for the verifier");
        if (info.si_pid)
            *end = (struct process_end){info.si_code == CLD_EXITED ? ENDING_EXIT : ENDING_SIGNAL,
                                        info.si_status};
        else if (memory_bytes(pid) > process->memory_bytes)
            *end = (struct process_end){.kind = ENDING_MEMORY};
        else if (monotonic_s() > deadline_s)
            *end = (struct process_end){.kind = ENDING_TIME};
        else
            continue;
        return STATUS_OK;
    }
    return err->status;
}

enum status process_run(const struct process *process, const struct watch *watch,
                        struct process_end *end, struct error *err)
{
    struct environment environment;
    environment_init(&environment, process->home);
    signal(SIGCHLD, SIG_DFL); /* If our parent ignored it, the exit status would be lost. */
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(err, "start the verifier");
    if (pid == 0)
        become(process, &environment, parent);
    setpgid(pid, pid); /* Both do it, so that the group exists whichever runs first. */
    enum status status = supervise(process, pid, watch, end, err);
    kill(-pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return status;
}
