/*
 * Verifies a result on its version's input example. That is one batch, often of one row, so it
 * comes on top of the job's usual comparison and does not replace it.
 */
#include <stdlib.h>
#include <string.h>

#include "server/job/acceptance.h"
#include "server/report/verdict.h"
#include "server/sources/mlflow/job.h"

static enum status note_unused(struct job *job, const char *path, const char *reason,
                               struct error *err)
{
    char message[640];
    snprintf(message, sizeof message,
             "the result was not verified on the input example, %.100s. %.450s", path, reason);
    return job_add_note(job, "verify", message, err);
}

static enum status add_verified_on(struct mlflow_job *job, const char *inputs, struct error *err)
{
    const char *earlier = job->verified_on;
    char *list = earlier ? mlflow_format(&job->mlflow, "%s, %s", earlier, inputs) : strdup(inputs);
    free(job->verified_on);
    job->verified_on = list;
    return list ? STATUS_OK : error_no_memory(err);
}

static bool shows_difference(const json_t *verification)
{
    const json_t *sets = json_object_get(verification, "sets");
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const json_t *outputs = json_object_get(json_array_get(sets, i), "outputs");
        for (size_t j = 0; j < json_array_size(outputs); j++) {
            if (json_is_false(json_object_get(json_array_get(outputs, j), "ok")))
                return true;
        }
    }
    return false;
}

/* An example that shows nothing, as one that does not fit, leaves the earlier verdict standing. */
static enum status compare(struct origin_run *run, const char *path, struct error *err)
{
    struct job *job = run->job;
    json_t *earlier = job->verification;
    int64_t earlier_ms = job->verify_ms;
    job->verification = NULL;
    enum status status = acceptance_check(job, err);
    job->verify_ms += earlier_ms;
    job_tell_progress(job, STEP_PUBLISH);
    if (!status && verdict_of(job->verification) == VERDICT_VERIFIED) {
        json_t *sets = json_object_get(job->verification, "sets");
        bool has_both = verdict_of(earlier) == VERDICT_VERIFIED;
        status = has_both && json_array_extend(sets, json_object_get(earlier, "sets"))
                     ? error_no_memory(err)
                     : add_verified_on(run->state, path, err);
    } else if (status ? status != STATUS_MISMATCH : !shows_difference(job->verification)) {
        if (!status)
            status = note_unused(job, path, verdict_reason(job->verification), err);
        json_decref(job->verification);
        job->verification = json_incref(earlier);
    }
    json_decref(earlier);
    return status;
}

static enum status fetch_and_compare(struct origin_run *run, const char *path, struct error *err)
{
    struct mlflow_job *job = run->state;
    int *fd = &run->job->option_fds[option_index("verify_inputs")];
    /* It counts against the budget when it is carried over. */
    uint64_t budget_bytes = run->budget_bytes;
    if (mlflow_folder_read(&job->mlflow, &job->source, path, &budget_bytes, fd, err))
        return err->status;
    if (*fd < 0)
        return note_unused(run->job, path, "It is not in the version's folder.", err);
    return compare(run, path, err);
}

enum status mlflow_verify_on_example(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    if (verdict_of(run->job->verification) == VERDICT_VERIFIED &&
        add_verified_on(job, job->samples_path ? job->samples_path : "generated", err))
        return err->status;
    const char *name = mlmodel_text(job->mlmodel, MLMODEL_EXAMPLE);
    if (!name || !run->job->options.verify)
        return STATUS_OK;
    if (path_leaves_folder(name))
        return note_unused(run->job, name, "It is outside the version's folder.", err);
    char *path = mlflow_path_beside(MLMODEL_NAME, name);
    if (!path)
        return error_no_memory(err);
    bool was_compared = job->samples_path && strcmp(path, job->samples_path) == 0;
    enum status status = was_compared ? STATUS_OK : fetch_and_compare(run, path, err);
    free(path);
    return status;
}
