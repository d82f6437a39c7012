#include "server/runtime/verifier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/files.h"

#define PROBE_TIMEOUT_S 60

/* So that requests cannot keep a broken interpreter starting without a pause. */
#define PROBE_RETRY_S 2

/* Like -m, for a package in the folder that the argument names: -I ignores PYTHONPATH. */
#define RUN_MODULE                                                                                 \
    "import runpy, sys; sys.path.insert(0, sys.argv.pop()); "                                      \
    "runpy.run_module('onnxfuse.worker', run_name='__main__')"

enum status verifier_init(struct verifier *verifier, const struct config *config,
                          const char *folder, struct error *err)
{
    *verifier =
        (struct verifier){.config = config, .folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER};
    workspace_sweep(folder);
    verifier->turns_fd =
        eventfd((unsigned)config->verify_workers, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
    return verifier->turns_fd < 0 ? error_from_errno(err, "set up the verifier") : STATUS_OK;
}

void verifier_fini(struct verifier *verifier)
{
    close(verifier->turns_fd);
}

struct watch verifier_watch(const struct verifier *verifier, atomic_bool *cancel, int client_socket)
{
    return (struct watch){cancel, client_socket, verifier->signals};
}

/* Where `make verifier` and the package put an environment, seen from the program's folder. */
static bool find_own_python(struct path *python)
{
    static const char *const places[] = {"verifier", "../lib/onnxfuse/verifier"};
    char program[PATH_MAX / 2] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(python->text, sizeof python->text, "%.*s%s/bin/python",
                 (int)(path_file_name(program) - program), program, places[i]);
        if (access(python->text, X_OK) == 0)
            return true;
    }
    return false;
}

enum status verifier_start(const struct verifier *verifier, const struct workspace *workspace,
                           struct process *process, struct error *err)
{
    struct path program = workspace_path(workspace, WORKSPACE_PROGRAM);
    const char *const args[] = {verifier->python.text, "-I",         "-B", "-c",
                                (RUN_MODULE),          program.text, NULL};
    return process_start(process, args, workspace->path.text, err);
}

/* A signal that would end the program waits until the workspace is removed. */
static enum status open_workspace(const struct verifier *verifier, struct workspace *workspace,
                                  struct error *err)
{
    pthread_sigmask(SIG_BLOCK, verifier->signals, &workspace->signals_before);
    enum status status = workspace_init(workspace, verifier->folder, err);
    if (status)
        pthread_sigmask(SIG_SETMASK, &workspace->signals_before, NULL);
    return status;
}

void verifier_close(struct workspace *workspace)
{
    workspace_fini(workspace);
    pthread_sigmask(SIG_SETMASK, &workspace->signals_before, NULL);
}

static enum status explain(const struct verifier *verifier, const struct ending *ending,
                           struct error *err)
{
    const char *cause = *ending->last_words ? ending->last_words : "it gave no answer";
    if (ending->kind == ENDING_EXIT && ending->number == PROCESS_NOT_STARTED &&
        !*ending->last_words)
        cause = "it cannot be started";
    return error_set(err, STATUS_NO_VERIFIER,
                     "cannot verify with %.150s: %.180s; set verify_python to a Python that has "
                     "onnxruntime, onnx and numpy, or run onnxfuse-setup-verifier",
                     verifier->python.text, cause);
}

static enum status probe(struct verifier *verifier, const struct watch *watch, struct error *err)
{
    const char *chosen = verifier->config->verify_python;
    if (chosen || !find_own_python(&verifier->python))
        snprintf(verifier->python.text, PATH_MAX, "%s", chosen ? chosen : "python3");
    struct workspace workspace;
    if (open_workspace(verifier, &workspace, err))
        return err->status;
    struct process process = {
        .watch = watch, .deadline_s = monotonic_s() + PROBE_TIMEOUT_S, .memory_bytes = UINT64_MAX};
    json_t *answer = NULL;
    enum status status = verifier_start(verifier, &workspace, &process, err);
    if (!status)
        status = process_ask(&process, json_pack("{ss}", "do", "describe"), &answer, err);
    const char *runtime = json_string_value(json_object_get(answer, "runtime"));
    if (runtime)
        snprintf(verifier->runtime, sizeof verifier->runtime, "%s", runtime);
    else if (!status)
        status = explain(verifier, &process.ending, err);
    json_decref(answer);
    process_stop(&process);
    verifier_close(&workspace);
    return status;
}

enum status verifier_check(struct verifier *verifier, const struct watch *watch, struct error *err)
{
    while (pthread_mutex_trylock(&verifier->lock) != 0) {
        if (watch_pause(watch, -1, err))
            return err->status;
    }
    if (!verifier->is_working && monotonic_s() >= verifier->retry_s) {
        enum status found = probe(verifier, watch, &verifier->failure);
        verifier->is_working = found == STATUS_OK;
        if (found == STATUS_NO_VERIFIER)
            verifier->retry_s = monotonic_s() + PROBE_RETRY_S;
    }
    bool is_working = verifier->is_working;
    if (!is_working)
        *err = verifier->failure;
    pthread_mutex_unlock(&verifier->lock);
    return is_working ? STATUS_OK : err->status;
}

enum status verifier_enter(struct verifier *verifier, const struct watch *watch,
                           struct workspace *workspace, struct error *err)
{
    if (verifier_check(verifier, watch, err))
        return err->status;
    for (eventfd_t turn; eventfd_read(verifier->turns_fd, &turn) != 0;) {
        if (watch_pause(watch, verifier->turns_fd, err))
            return err->status;
    }
    enum status status = open_workspace(verifier, workspace, err);
    if (status)
        eventfd_write(verifier->turns_fd, 1);
    return status;
}

void verifier_leave(struct verifier *verifier, struct workspace *workspace)
{
    verifier_close(workspace);
    eventfd_write(verifier->turns_fd, 1);
}

enum status verifier_open(struct verifier *verifier, const struct watch *watch,
                          struct workspace *workspace, struct error *err)
{
    if (verifier_check(verifier, watch, err))
        return err->status;
    return open_workspace(verifier, workspace, err);
}

enum status verifier_await_search(const struct verifier *verifier, const struct watch *watch,
                                  int *turn_fd, struct error *err)
{
    *turn_fd = open(verifier->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*turn_fd < 0)
        return file_error(err, "open", verifier->folder);
    while (flock(*turn_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (watch_pause(watch, -1, err))
            return err->status;
    }
    return STATUS_OK;
}

enum status verifier_reword(const char *option, struct error *err)
{
    char place[64];
    snprintf(place, sizeof place, "\"%s\" needs the verifier", option);
    return err->status == STATUS_NO_VERIFIER ? error_at(err, place) : err->status;
}
