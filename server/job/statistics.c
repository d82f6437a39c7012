#include "server/job/statistics.h"

#include "optimizer/base/clock.h"
#include "server/job/candidate.h"
#include "server/runtime/sampler.h"

static void tell_progress(void *context, uint64_t done, uint64_t total)
{
    const struct job *job = context;
    if (job->progress)
        job->progress(job->progress_context, STEP_SAMPLES, done, total);
}

static enum status answer_probes(struct job *job, const struct result *probing, struct error *err)
{
    struct verifier *verifier = job->place.verifier;
    struct sampling sampling = {.verifier = verifier,
                                .watch = verifier_watch(verifier, &job->cancel, job->client_socket),
                                .model_fd = job->model_fd,
                                .data = &job->data,
                                .probing = probing,
                                .samples_fd = job_file(job, "samples"),
                                .progress = tell_progress,
                                .context = job};
    job_tell_progress(job, STEP_SAMPLES);
    return sampler_run(&sampling, &job->statistics_fd, err);
}

enum status statistics_gather(struct job *job, struct error *err)
{
    int64_t start_ms = monotonic_ms();
    struct candidate candidate = {.options = job->options, .tells_progress = true, .probes = true};
    /* So that the worker can edit the graph without loading the weights. */
    if (candidate.options.external_data != EXTERNAL_DATA_KEEP)
        candidate.options.external_data = EXTERNAL_DATA_ALWAYS;
    enum status status = candidate_make(job, &candidate, err);
    if (!status && result_report(candidate.result)->probes.count)
        status = answer_probes(job, candidate.result, err);
    result_destroy(candidate.result);
    job->samples_ms = monotonic_ms() - start_ms;
    return status;
}
