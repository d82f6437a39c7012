#include "server/job/pipeline.h"

#include "server/job/acceptance.h"
#include "server/job/candidate.h"
#include "server/job/folder.h"
#include "server/job/search.h"
#include "server/job/statistics.h"
#include "server/monitor/metrics.h"

/* What the metrics are told of a job, however many models it has. */
struct effort {
    enum status status;
    double wait_s, run_s;
};

static enum status run_end(const struct job *job, end_fn end, struct error *err)
{
    return end ? end(job->ends.context, err) : STATUS_OK;
}

static enum status make_result(struct job *job, struct effort *effort, struct error *err)
{
    struct candidate candidate = {.options = job->options,
                                  .spills = job->options.verify || !job->ends.needs_no_spill,
                                  .writes_once = !job->options.verify && job->ends.writes_once,
                                  .tells_progress = true};
    bool searches = job->kind == JOB_OPTIMIZE && job->options.max_drift.is_set;
    enum status status = searches ? search_run(job, &candidate.options, err) : STATUS_OK;
    if (!status)
        status = statistics_ensure(job, &candidate.options, 0, err);
    if (!status)
        status = candidate_make(job, &candidate, err);
    job->result = candidate.result;
    if (!status && searches)
        status = search_conclude(job, err);
    if (!status && *job->options.data_name && !result_size(job->result, RESULT_DATA))
        status = job_add_note(job, "data_name",
                              "it was not used, as the result has no new data file; "
                              "external_data=always gives one to the weights of 1 KiB or more",
                              err);
    if (!status && job->kind == JOB_OPTIMIZE)
        metrics_result_made(result_report(job->result));
    *effort =
        (struct effort){status, effort->wait_s + candidate.wait_s, effort->run_s + candidate.run_s};
    return status;
}

static enum status run_model(struct job *job, struct effort *effort, struct error *err)
{
    bool has_failed = make_result(job, effort, err) || run_end(job, job->ends.check, err);
    if (!has_failed && job->folder)
        job->excused = folder_excuse(job);
    has_failed = has_failed || (job->kind == JOB_OPTIMIZE && acceptance_check(job, err));
    /* Not sooner, or the next search would time this one's result being made and verified. */
    job_end_search_turn(job);
    return has_failed ? err->status : STATUS_OK;
}

static enum status run_turn(struct job *job, const struct member *model, struct effort *effort,
                            struct error *err)
{
    if ((effort->status = folder_enter(job, model, err)))
        return effort->status;
    enum status verdict = run_model(job, effort, err);
    if (verdict && !acceptance_refused(verdict))
        return verdict;
    if (folder_add_report(job, err) || (!verdict && folder_add_result(job, err)))
        return err->status;
    if (job->ends.tell)
        job->ends.tell(job->ends.context, model->file.path, !verdict);
    return verdict;
}

static enum status run_folder(struct job *job, struct effort *effort, struct error *err)
{
    enum status status = effort->status = folder_begin(job, err);
    if (!status)
        status = run_end(job, job->ends.prepare, err);
    for (size_t i = 0; !status && i < job->folder->members.count; i++) {
        const struct member *member = &job->folder->members.items[i];
        if (member->is_model && run_turn(job, member, effort, err))
            status = error_at(err, member->file.path);
    }
    folder_end(job, status);
    bool is_packed = !job->ends.needs_no_spill && !job->ends.create_file;
    return !status && is_packed ? folder_enclose_report(job, err) : status;
}

enum status pipeline_run(struct job *job, struct error *err)
{
    if (run_end(job, job->ends.fetch, err))
        return err->status;
    if (job->model_fd < 0 && !job->options.folder)
        return STATUS_OK;
    struct effort effort = {0};
    enum status status = (job->options.folder ? run_folder : run_model)(job, &effort, err);
    metrics_job_ended(effort.status, effort.wait_s, effort.run_s);
    return status ? status : run_end(job, job->ends.publish, err);
}
