/* Gives a job the model of its version, unless there is nothing to do. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/errors.h"
#include "server/base/files.h"
#include "server/hooks/mlflow_job.h"
#include "server/verify/verdict.h"

/* A new text without "." steps and doubled slashes, as a listing would have it. */
static char *join_path(const char *folder, size_t folder_length, const char *location)
{
    char *path;
    if (asprintf(&path, "%.*s%s", (int)folder_length, folder, location) < 0)
        return NULL;
    char *end = path;
    for (const char *at = path; *at; at++) {
        bool starts_step = end == path || end[-1] == '/';
        if (!starts_step || (*at != '/' && !mlflow_after(at, "./")))
            *end++ = *at;
    }
    *end = '\0';
    return path;
}

char *mlflow_path_beside_model(const struct mlflow_job *job, const char *location)
{
    const char *model = job->model_path;
    return join_path(model, (size_t)(path_file_name(model) - model), location);
}

static enum status fetch_replaced(struct origin_run *run, const char *path, int *fd,
                                  struct error *err)
{
    struct mlflow_job *job = run->state;
    if (!path || json_object_set_new_nocheck(job->replaced, path, json_true()))
        return error_no_memory(err);
    return mlflow_folder_read(&job->mlflow, &job->source, path, &run->budget_bytes, fd, err);
}

static enum status fetch_data(struct origin_run *run, const char *location, int *fd,
                              struct error *err)
{
    char *path = mlflow_path_beside_model(run->state, location);
    enum status status = fetch_replaced(run, path, fd, err);
    free(path);
    return status;
}

static enum status skip_for_good(struct origin_run *run, const char *reason, struct error *err)
{
    struct mlflow_job *job = run->state;
    if (mlflow_mark_handled(&job->mlflow, job->version, "skipped", reason, err))
        return err->status;
    return origin_skip(run, reason, err);
}

/* Leaves job->mlmodel at NULL if there is no such file. */
static enum status fetch_mlmodel(struct mlflow_job *job, struct error *err)
{
    uint64_t budget_bytes = MLMODEL_MAX_BYTES;
    int fd;
    enum status status =
        mlflow_folder_read(&job->mlflow, &job->source, MLMODEL_NAME, &budget_bytes, &fd, err);
    if (status == STATUS_LIMIT)
        return error_set(err, status, "MLmodel is larger than %d MiB",
                         (int)(MLMODEL_MAX_BYTES >> 20));
    if (status || fd < 0)
        return status;
    status = mlmodel_create(fd, &job->mlmodel, err);
    close(fd);
    return status;
}

static enum status fetch_files(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    if (mlflow_folder_of_version(&job->mlflow, job->version, &job->source, err) ||
        fetch_mlmodel(job, err))
        return err->status;
    if (!job->mlmodel)
        return skip_for_good(run, "the version has no MLmodel file", err);
    const char *data = mlmodel_text(job->mlmodel, "flavors.onnx.data");
    if (!data) {
        char reason[256] = "the version has no onnx flavor; it has ";
        mlmodel_name_flavors(job->mlmodel, reason + strlen(reason), sizeof reason - strlen(reason));
        return skip_for_good(run, reason, err);
    }
    if (path_leaves_folder(data))
        return error_set(err, STATUS_INVALID_MODEL, "MLmodel names %s, outside its folder", data);
    job->model_path = join_path("", 0, data);
    if (fetch_replaced(run, job->model_path, &run->job->model_fd, err))
        return err->status;
    if (run->job->model_fd < 0)
        return error_set(err, STATUS_INVALID_MODEL, "MLmodel names %s, which is missing", data);
    return origin_fetch_data(run, fetch_data, err);
}

static enum status remember(struct mlflow_job *job, const struct error *err)
{
    enum status status = err->status;
    if (status != STATUS_UNREACHABLE && status != STATUS_CANCELLED && status != STATUS_NO_SPACE &&
        status != STATUS_IO)
        job->failure = *err;
    return status;
}

static enum status fetch(struct origin_run *run, struct error *err)
{
    if (!run->config->mlflow_url)
        return error_set(err, STATUS_UNREACHABLE, "this worker has no mlflow_url");
    struct mlflow_job *job = run->state = calloc(1, sizeof *job);
    if (!job || !(job->replaced = json_object()))
        return error_no_memory(err);
    job->run = run;
    job->mlflow = (struct mlflow){.config = run->config, .cancel = &run->job->cancel};
    if (mlflow_get_version(&job->mlflow, origin_text(run, "model"), origin_text(run, "version"),
                           &job->version, err))
        return mlflow_was_missing(&job->mlflow)
                   ? origin_skip(run, "the registry has no such version", err)
                   : err->status;
    if (*mlflow_tag(job->version, MLFLOW_TAG_SOURCE_ID))
        return origin_skip(run, "onnxfuse made this version", err);
    if (strcmp(mlflow_text(job->version, "status"), "PENDING_REGISTRATION") == 0)
        return error_set(err, STATUS_UNREACHABLE, "the version's registration is still pending");
    bool is_found;
    if (mlflow_id_of(job->version, &job->id, err) || mlflow_look_for_result(run, &is_found, err))
        return err->status;
    if (is_found)
        return STATUS_OK;
    /* On a later attempt the tag may be this job's own, after a failure that has passed. */
    if (run->record->attempt == 1 && mlflow_is_handled(job->version))
        return origin_skip(run, "an earlier job has handled this version", err);
    if (fetch_files(run, err))
        return remember(job, err);
    /* We do not hear why optimizing or verifying fails, only that `publish` is not called. */
    if (run->job->model_fd >= 0)
        error_set(&job->failure, STATUS_INTERNAL, "see job %s", run->record->id);
    return STATUS_OK;
}

static enum status publish(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    job->failure.status = STATUS_OK;
    return mlflow_publish(run, err) ? remember(job, err) : STATUS_OK;
}

/* The tag outlasts the job, and keeps scans from adding another. If this fails, a scan sets it. */
static void mark_failure(struct mlflow_job *job)
{
    const json_t *verification = job->run->job->verification;
    const char *detail = verdict_of(verification) == VERDICT_MISMATCH ? verdict_reason(verification)
                                                                      : job->failure.message;
    struct error err;
    enum status status = mlflow_mark_handled(&job->mlflow, job->version, "failed", detail, &err);
    (void)status;
}

static void end(void *state)
{
    struct mlflow_job *job = state;
    if (job->failure.status && !atomic_load(job->mlflow.cancel))
        mark_failure(job);
    json_decref(job->version);
    json_decref(job->replaced);
    mlflow_folder_fini(&job->source);
    mlmodel_destroy(job->mlmodel);
    free(job->model_path);
    free(job);
}

const struct origin_kind origin_mlflow = {
    .name = MLFLOW_HOOK, .fetch = fetch, .publish = publish, .end = end};
