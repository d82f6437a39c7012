#include "server/jobs/job.h"

#include <unistd.h>

#include "server/json/build.h"
#include "server/json/report.h"

void job_init(struct job *job)
{
    *job = (struct job){.model_fd = -1, .inputs_fd = -1};
}

void job_set_limits(struct job *job, const struct config *config)
{
    job->limits = (struct limits){
        .memory_bytes = config->job_memory_bytes,
        .nodes = config->max_nodes,
        .nesting = config->max_nesting,
        .time_ms = config->job_timeout_s * 1000,
    };
}

static enum status open_data(void *context, const char *location, int *fd, struct error *err)
{
    struct job *job = context;
    return data_files_open(&job->data, location, fd, err);
}

static void forward_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    const struct job *job = context;
    job->progress(job->progress_context, step, done, total);
}

enum status job_run(struct job *job, struct error *err)
{
    if (atomic_load(&job->cancel))
        return error_set(err, STATUS_CANCELLED, "the job was cancelled before it started");
    struct request request = {
        .model_fd = job->model_fd,
        .options = job->options,
        .limits = job->limits,
        .data_name = job->data_name,
        .cancel = &job->cancel,
        .open_data = open_data,
        .progress = job->progress ? forward_progress : NULL,
        .context = job,
    };
    if (job->trial) {
        request.options.passes = job->trial->passes;
        request.progress = NULL;
        return optimize(&request, &job->trial->result, err);
    }
    struct result *result;
    enum status status = job->kind == JOB_INSPECT ? inspect(&request, &result, err)
                                                  : optimize(&request, &result, err);
    if (status == STATUS_OK)
        job->result = result;
    return status;
}

void job_fini(struct job *job)
{
    if (job->result)
        result_destroy(job->result);
    data_files_fini(&job->data);
    json_decref(job->model_url);
    json_decref(job->callback_url);
    if (job->model_fd >= 0)
        close(job->model_fd);
    if (job->inputs_fd >= 0)
        close(job->inputs_fd);
    json_decref(job->verification);
}

void job_tell_progress(const struct job *job, const char *step)
{
    if (job->progress)
        job->progress(job->progress_context, step, 0, 0);
}

json_t *job_report_to_json(const struct job *job)
{
    json_t *json = report_to_json(result_report(job->result));
    return job->verification ? with_member(json, "verification", json_incref(job->verification))
                             : json;
}
