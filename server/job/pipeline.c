#include "server/job/pipeline.h"

#include "server/job/acceptance.h"
#include "server/job/candidate.h"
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
    enum status status = job->options.samples ? statistics_gather(job, err) : STATUS_OK;
    if (!status)
        status = candidate_make(job, &candidate, err);
    job->result = candidate.result;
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
    if (make_result(job, err) || run_end(job, job->ends.check, err) ||
        (job->kind == JOB_OPTIMIZE && acceptance_check(job, err)))
        return err->status;
    return run_end(job, job->ends.publish, err);
}
