#include "server/runtime/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <uv.h>

#include "optimizer/base/bounds.h"
#include "optimizer/base/clock.h"
#include "server/base/files.h"
#include "server/base/json_parse.h"
#include "server/base/json_print.h"
#include "server/base/system.h"
#include "server/runtime/installation.h"

#define PAUSE_MS 10
#define STREAM_COUNT 3
#define ANSWER_SIZE_MAX_BYTES ((size_t)1 << 20)
#define TAIL_SIZE_BYTES 2048

/* Bounds what it can print. */
#define FILE_SIZE_MAX_BYTES ((rlim_t)256 << 20)

static bool is_signalled(const sigset_t *signals)
{
    sigset_t pending;
    if (!signals || sigpending(&pending) != 0)
        return false;
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(signals, number) == 1 && sigismember(&pending, number) == 1)
            return true;
    }
    return false;
}

enum status watch_pause(const struct watch *watch, int fd, struct error *err)
{
    struct pollfd watched[] = {
        {.fd = watch->client_socket, .events = POLL_HANG_UP},
        {.fd = fd, .events = POLLIN},
    };
    poll(watched, COUNT_OF(watched), PAUSE_MS);
    if (!watched[0].revents && !is_signalled(watch->signals) &&
        !(watch->cancel && atomic_load(watch->cancel)))
        return STATUS_OK;
    if (watch->cancel)
        atomic_store(watch->cancel, true);
    return error_set(err, STATUS_CANCELLED, "the job was cancelled");
}

/* What a runtime needs to find its libraries and devices. Any other variable may be a secret. */
static const char *const passed_on[] = {
    "PATH=",
    (HOST_PYTHON "="),
    (HOST_PATH "="),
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
    descriptors_close_from(STREAM_COUNT);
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

static _Noreturn void become(const char *const *args, const struct environment *environment,
                             const int *streams, pid_t parent, rlim_t file_bytes)
{
    if (setpgid(0, 0) != 0 || !die_with_parent(parent) || !keep_only_streams(streams))
        _exit(PROCESS_NOT_STARTED);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_bytes, file_bytes});
    volunteer_for_oom_killer();
    environ = (char **)environment->entries;
    execvp(args[0], (char *const *)args);
    _exit(PROCESS_NOT_STARTED);
}

static enum status open_streams(struct process *process, const char *home, int *far_end,
                                struct error *err)
{
    if (file_open_nameless(home, &process->log_fd, err))
        return err->status;
    /* A socket, since writing to a pipe whose reader has died would raise SIGPIPE. */
    int ends[2];
    errno = -uv_socketpair(SOCK_STREAM, 0, ends, 0, 0);
    if (errno) {
        error_from_errno(err, "start the verifier");
        close(process->log_fd);
        return err->status;
    }
    process->socket = ends[0];
    *far_end = ends[1];
    return STATUS_OK;
}

static void close_streams(const struct process *process)
{
    close(process->socket);
    close(process->log_fd);
}

enum status process_start(struct process *process, const char *const *args, const char *home,
                          struct error *err)
{
    int far_end = -1;
    if (open_streams(process, home, &far_end, err))
        return err->status;
    struct environment environment;
    environment_init(&environment, home);
    signal(SIGCHLD, SIG_DFL); /* If our parent ignored it, the exit status would be lost. */
    rlim_t file_bytes = larger(process->file_bytes, FILE_SIZE_MAX_BYTES);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become(args, &environment, (int[]){far_end, far_end, process->log_fd}, parent, file_bytes);
    enum status status = pid < 0 ? error_from_errno(err, "start the verifier") : STATUS_OK;
    close(far_end);
    if (status) {
        close_streams(process);
        return status;
    }
    setpgid(pid, pid); /* Both do it, so that the group exists whichever runs first. */
    process->pid = pid;
    return STATUS_OK;
}

void process_stop(struct process *process)
{
    if (!process->pid)
        return;
    kill(-process->pid, SIGKILL);
    while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close_streams(process);
    process->pid = 0;
}

/* It leaves the process unreaped, so that its number cannot yet pass to another. */
static bool has_exited(pid_t pid, siginfo_t *info)
{
    *info = (siginfo_t){.si_signo = 0};
    return waitid(P_PID, (id_t)pid, info, WEXITED | WNOHANG | WNOWAIT) != 0 || info->si_pid;
}

bool process_is_alive(const struct process *process)
{
    siginfo_t info;
    return process->pid && !has_exited(process->pid, &info);
}

/*
 * It is measured and not capped, because a cap on address space stops GPU drivers, which reserve
 * terabytes, and makes a lack of memory look like any other crash. Without Linux's /proc it reads
 * 0.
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

static void read_last_line(int fd, char *line, size_t capacity)
{
    char tail[TAIL_SIZE_BYTES + 1];
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t size =
        pread(fd, tail, TAIL_SIZE_BYTES, end > TAIL_SIZE_BYTES ? end - TAIL_SIZE_BYTES : 0);
    while (size > 0 && tail[size - 1] == '\n')
        size--;
    tail[size > 0 ? size : 0] = '\0';
    const char *newline = strrchr(tail, '\n');
    snprintf(line, capacity, "%.*s", (int)capacity - 1, newline ? newline + 1 : tail);
}

/* True if it has ended, or is past a limit. */
static bool find_ending(struct process *process)
{
    struct ending *ending = &process->ending;
    siginfo_t info;
    if (has_exited(process->pid, &info))
        *ending = (struct ending){.kind = info.si_code == CLD_EXITED ? ENDING_EXIT : ENDING_SIGNAL,
                                  .number = info.si_status};
    else if (memory_bytes(process->pid) > process->memory_bytes)
        *ending = (struct ending){.kind = ENDING_MEMORY};
    else if (monotonic_s() > process->deadline_s)
        *ending = (struct ending){.kind = ENDING_TIME};
    else
        return false;
    read_last_line(process->log_fd, ending->last_words, sizeof ending->last_words);
    return true;
}

/* One request and its answer. Neither direction ever blocks, so the limits hold throughout. */
struct exchange {
    const char *unsent;
    size_t unsent_size;
    char *line;
    size_t line_size;
    bool is_over; /* No answer can come any more. */
};

/* If the process has closed its end, its ending will say why. */
static void send_some(int socket, struct exchange *exchange)
{
    if (!exchange->unsent_size)
        return;
    ssize_t size =
        send(socket, exchange->unsent, exchange->unsent_size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size > 0) {
        exchange->unsent += size;
        exchange->unsent_size -= (size_t)size;
    }
}

/* After a line that is no object, or too long, the end of its input tells the process to exit. */
static enum status receive_some(int socket, struct exchange *exchange, json_t **answer,
                                struct error *err)
{
    char *next = exchange->line + exchange->line_size;
    ssize_t size = recv(socket, next, ANSWER_SIZE_MAX_BYTES - exchange->line_size, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return STATUS_OK;
    if (size > 0) {
        exchange->line_size += (size_t)size;
        if (next[size - 1] != '\n')
            return STATUS_OK;
        if (json_parse(exchange->line, exchange->line_size, 0, answer, NULL, err))
            return err->status;
        if (json_is_object(*answer))
            return STATUS_OK;
        json_decref(*answer);
        *answer = NULL;
    }
    shutdown(socket, SHUT_WR);
    exchange->is_over = true;
    return STATUS_OK;
}

static enum status supervise(struct process *process, struct exchange *exchange, json_t **answer,
                             struct error *err)
{
    do {
        send_some(process->socket, exchange);
        if (watch_pause(process->watch, exchange->is_over ? -1 : process->socket, err) ||
            (!exchange->is_over && receive_some(process->socket, exchange, answer, err)))
            return err->status;
    } while (!*answer && !find_ending(process));
    return STATUS_OK;
}

enum status process_ask(struct process *process, json_t *request, json_t **answer,
                        struct error *err)
{
    *answer = NULL;
    char *text = json_text(request, 0);
    json_decref(request);
    struct exchange exchange = {.unsent = text, .line = malloc(ANSWER_SIZE_MAX_BYTES)};
    enum status status = STATUS_OK;
    if (text && exchange.line) {
        exchange.unsent_size = strlen(text) + 1;
        text[exchange.unsent_size - 1] = '\n';
        status = supervise(process, &exchange, answer, err);
    } else {
        status = error_no_memory(err);
    }
    free(exchange.line);
    free(text);
    if (!*answer)
        process_stop(process);
    return status;
}
