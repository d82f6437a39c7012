#include "server/job/pipeline.h"

#include "server/job/acceptance.h"
#include "server/job/candidate.h"
#include "server/job/search.h"
#include "server/job/statistics.h"
#include "server/monitor/metrics.h"

static enum status run_end(const struct job *job, end_fn end, struct error *err)
{
    return end ? end(job->ends.context, err) : STATUS_OK;
}

static enum status make_result(struct job *job, struct error *err)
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
    bool has_report = !status && job->kind == JOB_OPTIMIZE;
    metrics_job_ended(status, candidate.wait_s, candidate.run_s,
                      has_report ? result_report(job->result) : NULL);
    return status;
}

enum status pipeline_run(struct job *job, struct error *err)
{
    if (run_end(job, job->ends.fetch, err))
        return err->status;
    if (job->model_fd < 0)
        return STATUS_OK;
    bool has_failed = make_result(job, err) || run_end(job, job->ends.check, err) ||
                      (job->kind == JOB_OPTIMIZE && acceptance_check(job, err));
    /* Not sooner, or the next search would time this one's result being made and verified. */
    job_end_search_turn(job);
    return has_failed ? err->status : run_end(job, job->ends.publish, err);
}
