#include "server/job/blame.h"

#include "server/job/candidate.h"

/* A tolerance for drift says nothing of a candidate that does not quantize: that gets its own. */
static struct comparison terms_for(const struct worker *worker, const struct comparison *mismatch,
                                   const struct report *report)
{
    if (!mismatch->by_drift)
        return (struct comparison){.is_exact = mismatch->is_exact,
                                   .tolerance = worker_tolerance(worker, mismatch)};
    return (struct comparison){.is_exact = report->exact,
                               .by_drift = report->quantized,
                               .least_tolerance = mismatch->least_tolerance,
                               .tolerance = report->quantized ? mismatch->tolerance : 0};
}

static enum status try_passes(struct worker *worker, const struct comparison *mismatch,
                              struct job *job, uint64_t passes, enum verdict *verdict,
                              struct error *err)
{
    struct candidate candidate = {.options = result_report(job->result)->options, .spills = true};
    candidate.options.passes = passes;
    enum status status = candidate_make(job, &candidate, err);
    struct comparison comparison;
    if (!status) {
        comparison = terms_for(worker, mismatch, result_report(candidate.result));
        status = workspace_place_result(&worker->workspace, candidate.result, job->data_name,
                                        &job->data, &comparison.result, err);
    }
    result_destroy(candidate.result);
    json_t *verification = NULL;
    if (!status)
        status = worker_compare(worker, &comparison, &verification, err);
    *verdict = verdict_of(verification);
    json_decref(verification);
    return status;
}

enum status blame_find(struct worker *worker, const struct comparison *mismatch, struct job *job,
                       const char **culprit, struct error *err)
{
    /* Step 0 has no pass, and each later step adds the next one that rewrote something. */
    const struct report *report = result_report(job->result);
    bool only_raises =
        report->before.opset != report->after.opset && !options_change_interface(&job->options);
    const char *names[PASS_COUNT_MAX + 1] = {only_raises ? "opset" : NULL};
    uint64_t prefixes[PASS_COUNT_MAX + 1] = {0};
    size_t last = 0;
    for (size_t i = 0; i < pass_count(); i++) {
        if (!report->counters[i])
            continue;
        names[++last] = pass_at(i)->name;
        prefixes[last] = prefixes[last - 1] | PASS_BIT(i);
    }

    *culprit = NULL;
    size_t first = 0;
    while (first < last) {
        size_t middle = (first + last) / 2;
        enum verdict verdict;
        if (try_passes(worker, mismatch, job, prefixes[middle], &verdict, err) == STATUS_CANCELLED)
            return STATUS_CANCELLED;
        if (verdict == VERDICT_MISMATCH)
            last = middle;
        else if (verdict == VERDICT_VERIFIED)
            first = middle + 1;
        else
            return STATUS_OK;
    }
    *culprit = names[last];
    return STATUS_OK;
}
