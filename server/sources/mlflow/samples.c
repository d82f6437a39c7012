/* The file of a version that its job takes as `samples`. The worker reads either kind. */
#include <string.h>

#include "server/sources/mlflow/job.h"

#define EXAMPLE_ADVICE                                                                             \
    "Log the model with another input_example, or give the rule a samples_artifact or "            \
    "samples = generated."

static enum status fetch_file(struct origin_run *run, const char *location, int *fd,
                              struct error *err)
{
    struct mlflow_job *job = run->state;
    job->samples_path = mlflow_path_beside(MLMODEL_NAME, location);
    if (!job->samples_path)
        return error_no_memory(err);
    return mlflow_folder_read(&job->mlflow, &job->source, job->samples_path, &run->budget_bytes, fd,
                              err);
}

static enum status fetch_example(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    const char *path = mlmodel_text(job->mlmodel, MLMODEL_EXAMPLE);
    int *fd = &run->job->option_fds[option_index("samples")];
    if (!path)
        return STATUS_OK;
    if (!path_leaves_folder(path) && fetch_file(run, path, fd, err))
        return err->status;
    if (*fd < 0)
        return error_set(err, STATUS_INVALID_MODEL,
                         "MLmodel names the input example %.200s, which is not in its folder. %s",
                         path, EXAMPLE_ADVICE);
    run->job->options.samples = SAMPLES_GIVEN;
    return STATUS_OK;
}

enum status mlflow_fetch_samples(struct origin_run *run, struct error *err)
{
    const struct options *options = &run->job->options;
    if (options->max_drift.is_set && !options->samples)
        return fetch_example(run, err);
    return origin_fetch_samples(run, fetch_file, err);
}

void mlflow_explain_samples(struct origin_run *run, struct error *err)
{
    const struct mlflow_job *job = run->state;
    struct error cause = *err;
    /* The worker has that word in all that it says of an example that is too small or does not fit.
     */
    bool blames_example = err->status == STATUS_INVALID_OPTION && strstr(err->message, "example");
    if (*origin_text(run, "samples_artifact"))
        origin_explain_samples(run, err);
    else if (job->samples_path && blames_example)
        error_set(err, cause.status, "with the version's input example, %.40s: %.300s %s",
                  job->samples_path, cause.message, EXAMPLE_ADVICE);
}
