#include "server/runtime/verifier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/files.h"
#include "server/runtime/installation.h"

#define PROBE_TIMEOUT_S 60

/* So that requests cannot keep a broken interpreter starting without a pause. */
#define PROBE_RETRY_S 2

/*
 * Like -m, for a package in the folder that the argument names. -I ignores PYTHONPATH and the
 * user's own packages, so the interpreter that started this program gets its search path back.
 */
#define RUN_MODULE                                                                                 \
    "import os, runpy, sys; "                                                                      \
    "is_host = os.getenv('" HOST_PYTHON "') == sys.executable; "                                   \
    "path = os.getenv('" HOST_PATH "', '').split(os.pathsep) if is_host else []; "                 \
    "sys.path[:0] = [sys.argv.pop(), *filter(None, path)]; "                                       \
    "runpy.run_module('onnxfuse.worker', run_name='__main__')"

enum status verifier_init(struct verifier *verifier, const struct config *config,
                          const char *folder, struct error *err)
{
    *verifier =
        (struct verifier){.config = config, .folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER};
    workspace_sweep(folder);
    if (!tickets_init(&verifier->turns, (unsigned)config->verify_workers))
        return error_from_errno(err, "set up the verifier");
    return STATUS_OK;
}

void verifier_fini(struct verifier *verifier)
{
    tickets_fini(&verifier->turns);
}

struct watch verifier_watch(const struct verifier *verifier, atomic_bool *cancel, int client_socket)
{
    return (struct watch){cancel, client_socket, verifier->signals};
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
    const char *remedy =
        installation_is_host(verifier->python.text)
            ? "run pip install \"onnxfuse[runtime]\", which adds onnxruntime, onnx and numpy"
            : "set verify_python to a Python that has onnxruntime, onnx and numpy, or run "
              "onnxfuse-setup-verifier";
    return error_set(err, STATUS_NO_VERIFIER, "cannot verify with %.150s: %.180s; %s",
                     verifier->python.text, cause, remedy);
}

static enum status probe(struct verifier *verifier, const struct watch *watch, struct error *err)
{
    const char *chosen = verifier->config->verify_python;
    if (chosen)
        snprintf(verifier->python.text, PATH_MAX, "%s", chosen);
    else
        installation_find_python(verifier->python.text);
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
    while (!tickets_take(&verifier->turns)) {
        if (watch_pause(watch, verifier->turns.fd, err))
            return err->status;
    }
    enum status status = open_workspace(verifier, workspace, err);
    if (status)
        tickets_give(&verifier->turns);
    return status;
}

void verifier_leave(struct verifier *verifier, struct workspace *workspace)
{
    verifier_close(workspace);
    tickets_give(&verifier->turns);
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
