/* The file of a version that its job takes as `samples`. The worker reads either kind. */
#include <string.h>

#include "server/sources/mlflow/job.h"

#define EXAMPLE_ADVICE                                                                             \
    "log the model with another input_example, or give the rule a samples_artifact or "            \
    "samples = generated"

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

enum status mlflow_fetch_samples(struct origin_run *run, struct error *err)
{
    return origin_fetch_samples(run, fetch_file, err);
}

void mlflow_explain_samples(struct origin_run *run, struct error *err)
{
    const struct mlflow_job *job = run->state;
    struct error cause = *err;
    if (*origin_text(run, "samples_artifact"))
        origin_explain_samples(run, err);
    else if (origin_samples_failed(run, err))
        error_set(err, cause.status, "the input example %.60s cannot be used (%.290s); %s",
                  job->samples_path, cause.message, EXAMPLE_ADVICE);
}
