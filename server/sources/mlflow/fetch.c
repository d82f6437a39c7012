/* Gives a job the model of its version, unless there is nothing to do. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/release.h"
#include "server/report/verdict.h"
#include "server/sources/mlflow/job.h"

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
    const struct mlflow_job *job = run->state;
    char *path = mlflow_path_beside(job->model_path, location);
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
    int fd;
    enum status status =
        mlflow_folder_read_small(&job->mlflow, &job->source, MLMODEL_NAME, &fd, err);
    if (status || fd < 0)
        return status;
    status = mlmodel_create(fd, &job->mlmodel, err);
    close(fd);
    return status;
}

/* The result is served from the source's environment, and mlflow.onnx.load_model checks it. */
static enum status suit_environment(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    struct options *options = &run->job->options;
    options->checked = true;
    if (mlflow_pins_read(&job->mlflow, &job->source, job->mlmodel, &job->pins, err))
        return err->status;
    unsigned pinned = job->pins.runtime;
    if (pinned && (!options->runtime || pinned < options->runtime))
        options->runtime = pinned;
    if (!options->runtime)
        return STATUS_OK;
    return origin_note(run, "runtime", json_string(release_name(options->runtime).text), err);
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
    job->model_path = mlflow_path_beside(MLMODEL_NAME, data);
    if (suit_environment(run, err) || mlflow_fetch_samples(run, err) ||
        fetch_replaced(run, job->model_path, &run->job->model_fd, err))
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

enum status mlflow_job_fetch(struct origin_run *run, struct error *err)
{
    if (!run->config->mlflow_url)
        return error_set(err, STATUS_UNREACHABLE, "this worker has no mlflow_url");
    if (origin_note_registry(run, run->config->mlflow_url, err))
        return err->status;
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
    /* It stands unless `publish` is called, or `explain` has a cause that will not pass. */
    if (run->job->model_fd >= 0)
        error_set(&job->failure, STATUS_INTERNAL, "see job %s", run->record->id);
    return STATUS_OK;
}

enum status mlflow_job_publish(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    job->failure.status = STATUS_OK;
    if (mlflow_pins_check(&job->pins, result_report(run->job->result), err) ||
        mlflow_verify_on_example(run, err) || mlflow_publish(run, err))
        return remember(job, err);
    return STATUS_OK;
}

void mlflow_job_explain(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    if (!job || !job->failure.status)
        return;
    mlflow_explain_samples(run, err);
    remember(job, err);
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

void mlflow_job_end(void *state)
{
    struct mlflow_job *job = state;
    if (job->failure.status && !atomic_load(job->mlflow.cancel))
        mark_failure(job);
    json_decref(job->version);
    json_decref(job->replaced);
    mlflow_folder_fini(&job->source);
    mlmodel_destroy(job->mlmodel);
    mlflow_pins_fini(&job->pins);
    free(job->model_path);
    free(job->samples_path);
    free(job->verified_on);
    free(job);
}
