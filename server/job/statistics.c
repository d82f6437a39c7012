#include "server/job/statistics.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/clock.h"
#include "server/job/candidate.h"
#include "server/runtime/sampler.h"

/* A search has a progress of its own. */
static void tell_progress(void *context, uint64_t done, uint64_t total)
{
    const struct job *job = context;
    if (job->progress && !job->options.max_drift.is_set)
        job->progress(job->progress_context, STEP_SAMPLES, done, total);
}

static enum status answer_probes(struct job *job, const struct candidate *probing,
                                 struct error *err)
{
    struct verifier *verifier = job->place.verifier;
    struct sampling sampling = {.verifier = verifier,
                                .watch = verifier_watch(verifier, &job->cancel, job->client_socket),
                                .model_fd = job->model_fd,
                                .data = &job->data,
                                .probing = probing->result,
                                .samples_fd = job_file(job, "samples"),
                                .search_deadline_s = probing->deadline_s,
                                .progress = tell_progress,
                                .context = job};
    struct probes probes = result_report(probing->result)->probes;
    struct probe *copies = malloc(probes.count * sizeof *copies);
    if (!copies)
        return error_no_memory(err);
    probes.items = memcpy(copies, probes.items, probes.count * sizeof *copies);
    job->statistics.answers.probes = probes;
    tell_progress(job, 0, 0);
    return sampler_run(&sampling, &job->statistics.answers.fd, err);
}

enum status statistics_gather(struct job *job, const struct options *options, double deadline_s,
                              struct error *err)
{
    int64_t start_ms = monotonic_ms();
    struct candidate candidate = {.options = *options,
                                  .tells_progress = deadline_s == 0,
                                  .is_draft = true,
                                  .probes = true,
                                  .deadline_s = deadline_s};
    job_drop_statistics(job);
    enum status status = candidate_make(job, &candidate, err);
    if (!status && result_report(candidate.result)->probes.count)
        status = answer_probes(job, &candidate, err);
    result_destroy(candidate.result);
    job->samples_ms = monotonic_ms() - start_ms;
    if (status) {
        job_drop_statistics(job);
        return status;
    }
    job->statistics.passes = options->passes;
    job->statistics.is_multi_head = options->plan.is_multi_head;
    return STATUS_OK;
}

enum status statistics_ensure(struct job *job, const struct options *options, double deadline_s,
                              struct error *err)
{
    return !wants_statistics(options) || job_has_statistics(job, options)
               ? STATUS_OK
               : statistics_gather(job, options, deadline_s, err);
}
