#include "server/job/acceptance.h"

#include <math.h>

#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/job/blame.h"
#include "server/monitor/metrics.h"
#include "server/report/report.h"
#include "server/report/require.h"
#include "server/report/tuning.h"

#define SEARCH_LEEWAY 2

static enum status compare(struct worker *worker, struct comparison *comparison, struct job *job,
                           struct error *err)
{
    const struct workspace *workspace = &worker->workspace;
    enum status status =
        workspace_place_original(workspace, job->model_fd, &job->data, &worker->original, err);
    if (!status)
        status = workspace_place_result(workspace, job->result, job->data_name, &job->data,
                                        &comparison->result, err);
    job_tell_progress(job, STEP_VERIFY);
    if (status != STATUS_INVALID_MODEL)
        return status ? status : worker_compare(worker, comparison, &job->verification, err);
    job->verification = worker_verdict(worker, comparison, VERDICT_NOT_VERIFIED,
                                       "The models were not run: %s.", err->message);
    return job->verification ? STATUS_OK : error_no_memory(err);
}

static enum status refuse(struct worker *worker, const struct comparison *comparison,
                          struct job *job, struct error *err)
{
    const char *reason = verdict_reason(job->verification);
    const char *culprit;
    if (blame_find(worker, comparison, job, &culprit, err))
        return err->status;
    if (!culprit)
        return error_set(err, STATUS_MISMATCH, "the result differs from the original. %.400s",
                         reason);
    json_object_set_new(job->verification, "pass", json_string(culprit));
    return error_set(err, STATUS_MISMATCH,
                     "the result differs from the original, first after \"%s\". %.400s", culprit,
                     reason);
}

/* The caller's budget has allowed the drift that the search saw, whatever the default. */
static double tolerance_after_search(const struct job *job)
{
    return fmin(SEARCH_LEEWAY * number_in(tuning_chosen(job->tuning), "relative_drift"), 1);
}

static enum status verify(struct job *job, struct error *err)
{
    struct verifier *verifier = job->place.verifier;
    struct worker worker = {.verifier = verifier,
                            .watch = verifier_watch(verifier, &job->cancel, job->client_socket),
                            .options = &job->options,
                            .takes_samples = job_file(job, "verify_inputs") < 0};
    struct comparison comparison = {.is_exact = result_report(job->result)->exact,
                                    .by_drift = result_report(job->result)->quantized,
                                    .tolerance = job->options.verify_tolerance,
                                    .least_tolerance = tolerance_after_search(job),
                                    .is_timed = job->options.verify_timing};
    job_tell_progress(job, STEP_VERIFY);
    if (worker_begin(&worker, job_verifier_inputs(job), err))
        return err->status;
    enum status status = compare(&worker, &comparison, job, err);
    if (!status)
        metrics_verification_ended(verdict_of(job->verification));
    if (verdict_of(job->verification) == VERDICT_MISMATCH)
        status = refuse(&worker, &comparison, job, err);
    worker_end(&worker);
    return status;
}

static struct report judged_report(const struct job *job)
{
    struct report report = *result_report(job->result);
    report.options.required &= ~job->excused;
    return report;
}

enum status acceptance_check(struct job *job, struct error *err)
{
    struct report report = judged_report(job);
    enum status status = require_check(&report, err);
    if (status || !job->options.verify)
        return status;
    int64_t start_ms = monotonic_ms();
    status = verify(job, err);
    job->verify_ms = monotonic_ms() - start_ms;
    return status;
}

json_t *acceptance_evidence(const struct job *job, enum status status)
{
    if (!acceptance_refused(status))
        return NULL;
    struct report report = judged_report(job);
    /* A copy, as a record that holds it may be written by another thread. */
    json_t *evidence = status == STATUS_REQUIREMENT
                           ? report_shortfalls_to_json(&report)
                           : json_pack("{so}", "verification", json_deep_copy(job->verification));
    return job->folder ? with_member(evidence, "model", text_to_json(job->data.member)) : evidence;
}
