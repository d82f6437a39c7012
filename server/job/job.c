#include "server/job/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/job/folder.h"
#include "server/report/report.h"
#include "server/report/totals.h"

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

void job_forget_result(struct job *job)
{
    result_destroy(job->result);
    job->result = NULL;
}

void job_forget_model(struct job *job)
{
    job_forget_result(job);
    job_drop_statistics(job);
    if (job->model_fd >= 0)
        close(job->model_fd);
    json_decref(job->tuning);
    json_decref(job->verification);
    json_decref(job->notes);
    job->model_fd = -1;
    job->tuning = job->verification = job->notes = NULL;
    job->samples_ms = job->search_ms = job->verify_ms = 0;
}

void job_fini(struct job *job)
{
    job_forget_model(job);
    folder_destroy(job->folder);
    data_files_fini(&job->data);
    json_decref(job->model_url);
    json_decref(job->callback_url);
    json_decref(job->pass_words);
    for (size_t row = 0; row < OPTIONS_MAX; row++) {
        if (job->option_fds[row] >= 0)
            close(job->option_fds[row]);
    }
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

enum status job_add_note(struct job *job, const char *option, const char *message,
                         struct error *err)
{
    job->notes =
        with_item(job->notes ? job->notes : json_array(),
                  json_pack("{ss so}", "option", option, "message", text_to_json(message)));
    return job->notes ? STATUS_OK : error_no_memory(err);
}

const struct report *job_report(const struct job *job)
{
    if (job->folder)
        return job->folder->has_report ? &job->folder->totals : NULL;
    return job->result ? result_report(job->result) : NULL;
}

const json_t *job_verification(const struct job *job)
{
    if (!job->folder)
        return job->verification;
    const char *worst = totals_least_verified(job->folder->reports);
    return json_object_get(json_object_get(job->folder->reports, worst), "verification");
}

json_t *job_report_to_json(const struct job *job)
{
    return job->folder ? totals_to_json(&job->folder->totals, job->folder->reports)
                       : job_model_report_to_json(job);
}

static json_t *with_notes(json_t *report, const json_t *added)
{
    json_t *notes = json_object_get(report, "notes");
    notes = notes ? json_incref(notes) : json_array();
    for (size_t i = 0; i < json_array_size(added); i++)
        notes = with_item(notes, json_incref(json_array_get(added, i)));
    return with_member(report, "notes", notes);
}

json_t *job_model_report_to_json(const struct job *job)
{
    json_t *json = report_to_json(result_report(job->result));
    if (job->notes)
        json = with_notes(json, job->notes);
    if (job->tuning)
        json = with_member(json, "tuning", json_deep_copy(job->tuning));
    return job->verification ? with_member(json, "verification", json_incref(job->verification))
                             : json;
}
