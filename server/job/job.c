#include "server/job/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_build.h"
#include "server/report/report.h"

struct workplace workplace_of(const struct config *config, struct pool *pool,
                              struct verifier *verifier)
{
    struct limits limits = {
        .memory_bytes = config->job_memory_bytes,
        .nodes = config->max_nodes,
        .nesting = config->max_nesting,
        .time_ms = config->job_timeout_s * 1000,
        .spill_bytes = config->max_upload_bytes,
    };
    return (struct workplace){limits, config->data_dir, pool, pool_crew(pool), verifier};
}

void job_init(struct job *job)
{
    *job = (struct job){
        .model_fd = -1, .client_socket = -1, .statistics.answers.fd = -1, .search_turn_fd = -1};
    for (size_t row = 0; row < OPTIONS_MAX; row++)
        job->option_fds[row] = -1;
}

void job_fini(struct job *job)
{
    if (job->result)
        result_destroy(job->result);
    data_files_fini(&job->data);
    json_decref(job->model_url);
    json_decref(job->callback_url);
    json_decref(job->pass_words);
    if (job->model_fd >= 0)
        close(job->model_fd);
    for (size_t row = 0; row < OPTIONS_MAX; row++) {
        if (job->option_fds[row] >= 0)
            close(job->option_fds[row]);
    }
    job_drop_statistics(job);
    json_decref(job->tuning);
    json_decref(job->verification);
}

int job_file(const struct job *job, const char *option)
{
    return job->option_fds[option_index(option)];
}

int job_verifier_inputs(const struct job *job)
{
    int fd = job_file(job, "verify_inputs");
    return fd >= 0 ? fd : job_file(job, "samples");
}

bool wants_statistics(const struct options *options)
{
    return options->samples && (!*options->plan.text || options->plan.is_calibrated) &&
           options->passes & option_needed_passes(option_at(option_index("samples")));
}

bool job_has_statistics(const struct job *job, const struct options *options)
{
    const struct job_statistics *statistics = &job->statistics;
    uint64_t quantizing = quantizing_passes(options->target);
    /* See optimizer/api/probes.h. */
    uint64_t spare = options->plan.precisions_at && options->passes & quantizing ? quantizing : 0;
    return statistics->is_multi_head == options->plan.is_multi_head &&
           statistics->passes == (options->passes | (statistics->passes & spare));
}

void job_drop_statistics(struct job *job)
{
    if (job->statistics.answers.fd >= 0)
        close(job->statistics.answers.fd);
    free((void *)job->statistics.answers.probes.items);
    job->statistics = (struct job_statistics){.answers.fd = -1};
}

void job_end_search_turn(struct job *job)
{
    if (job->search_turn_fd >= 0)
        close(job->search_turn_fd);
    job->search_turn_fd = -1;
}

void job_tell_progress(const struct job *job, const char *step)
{
    if (job->progress)
        job->progress(job->progress_context, step, 0, 0);
}

bool step_waits(const char *step)
{
    return strcmp(step, STEP_FETCH) == 0 || strcmp(step, STEP_SAMPLES) == 0 ||
           strcmp(step, STEP_TUNE) == 0 || strcmp(step, STEP_VERIFY) == 0 ||
           strcmp(step, STEP_PUBLISH) == 0;
}

json_t *job_report_to_json(const struct job *job)
{
    json_t *json = report_to_json(result_report(job->result));
    if (job->tuning)
        json = with_member(json, "tuning", json_deep_copy(job->tuning));
    return job->verification ? with_member(json, "verification", json_incref(job->verification))
                             : json;
}
