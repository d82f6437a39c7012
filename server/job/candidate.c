#include "server/job/candidate.h"

#include <math.h>

#include "optimizer/base/bounds.h"
#include "optimizer/base/clock.h"
#include "server/base/files.h"
#include "server/job/data_name.h"

struct making {
    struct job *job;
    struct candidate *candidate;
};

static enum status open_data(void *context, const char *location, int *fd, struct error *err)
{
    struct job *job = context;
    return data_files_open(&job->data, location, fd, err);
}

/* Asked once, so that all candidates agree. */
static enum status name_data(void *context, const char **name, struct error *err)
{
    struct job *job = context;
    const struct ends *ends = &job->ends;
    if (!job->data_name && ends->name_data && ends->name_data(ends->context, &job->data_name, err))
        return err->status;
    if (!job->data_name && *job->options.data_name)
        data_name_as_asked(job, "model.onnx");
    *name = job->data_name ? job->data_name : DEFAULT_DATA_NAME;
    return STATUS_OK;
}

static enum status open_spill(void *context, int *fd, struct error *err)
{
    const struct job *job = context;
    return file_open_nameless(job->place.folder, fd, err);
}

static void forward_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    const struct job *job = context;
    job->progress(job->progress_context, step, done, total);
}

static bool needs_statistics(const struct candidate *candidate)
{
    return !candidate->probes && wants_statistics(&candidate->options);
}

/* Of two limits, of which 0 is none. */
static uint64_t tighter(uint64_t one, uint64_t other)
{
    return one && other ? smaller(one, other) : one + other;
}

static struct limits limits_of(const struct job *job, const struct candidate *candidate)
{
    struct limits limits = job->place.limits;
    double left_ms = fmax(1, 1000 * (candidate->deadline_s - monotonic_s()));
    limits.time_ms = tighter(limits.time_ms, candidate->deadline_s > 0 ? (uint64_t)left_ms : 0);
    limits.spill_bytes = tighter(limits.spill_bytes, candidate->spill_bytes);
    return limits;
}

static enum status run_core(void *context, struct error *err)
{
    const struct making *making = context;
    struct job *job = making->job;
    struct candidate *candidate = making->candidate;
    if (atomic_load(&job->cancel))
        return error_set(err, STATUS_CANCELLED, "the job was cancelled before it started");
    const struct answers *answers = &job->statistics.answers;
    struct request request = {
        .model_fd = job->model_fd,
        .options = candidate->options,
        .limits = limits_of(job, candidate),
        .probes = candidate->probes,
        .is_draft = candidate->is_draft,
        .statistics = needs_statistics(candidate) && answers->fd >= 0 ? answers : NULL,
        .cancel = &job->cancel,
        .crew = job->place.crew,
        .open_data = open_data,
        .name_data = candidate->is_draft ? NULL : name_data,
        .open_spill = candidate->spills ? open_spill : NULL,
        .writes_once = candidate->writes_once,
        .progress = job->progress && candidate->tells_progress ? forward_progress : NULL,
        .context = job,
    };
    if (candidate->is_draft && request.options.external_data != EXTERNAL_DATA_KEEP)
        request.options.external_data = EXTERNAL_DATA_ALWAYS;
    bool inspects = job->kind == JOB_INSPECT || candidate->only_inspects;
    return (inspects ? inspect : optimize)(&request, &candidate->result, err);
}

enum status candidate_make(struct job *job, struct candidate *candidate, struct error *err)
{
    struct making making = {job, candidate};
    candidate->result = NULL;
    if (needs_statistics(candidate) && job->statistics.answers.fd >= 0 &&
        !job_has_statistics(job, &candidate->options))
        return error_set(err, STATUS_INTERNAL, "the statistics were gathered for other passes");
    if (!job->place.pool)
        return run_core(&making, err);
    struct pool_work work = {.run = run_core,
                             .context = &making,
                             .cancel = &job->cancel,
                             .client_socket = job->client_socket};
    enum status status = pool_run(job->place.pool, &work, err);
    candidate->wait_s = work.wait_s;
    candidate->run_s = work.run_s;
    return status;
}
