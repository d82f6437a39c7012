#include "server/jobs/attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/hooks/origin.h"
#include "server/jobs/acceptance.h"
#include "server/jobs/delivery.h"
#include "server/jobs/outcome.h"
#include "server/json/options.h"
#include "server/monitor/log.h"

#define IO_ATTEMPTS_MAX 6
#define UPSTREAM_ATTEMPTS_MAX 20 /* With the delays between them, about an hour. */
#define DELAY_DOUBLINGS_MAX 8

static enum status take_input(void *context, size_t index, const char *name, int fd,
                              struct error *err)
{
    struct attempt *attempt = context;
    struct job *job = &attempt->job;
    /* Only an uploaded model is without a name. */
    if (index == 0 && !*name)
        job->model_fd = fd;
    else if (strcmp(name, STORED_INPUTS_NAME) == 0)
        job->inputs_fd = fd;
    else
        return data_files_take(&job->data, name, fd, err);
    return STATUS_OK;
}

static enum status keep_result(struct attempt *attempt, int *result_fd, struct error *err)
{
    struct stat info;
    if (file_open_nameless(attempt->config->data_dir, result_fd, err) ||
        delivery_write(&attempt->job, *result_fd, err))
        return err->status;
    if (fstat(*result_fd, &info) != 0)
        return error_from_errno(err, "measure the result");
    attempt->record.result_bytes = info.st_size;
    attempt->record.result_is_tar = delivery_needs_tar(attempt->job.result);
    return STATUS_OK;
}

static enum status optimize_job(struct attempt *attempt, struct error *err)
{
    if (pool_run(attempt->pool, &attempt->job, -1, err))
        return err->status;
    return acceptance_check(attempt->verifier, &attempt->job, -1, err);
}

/* Sets `has_result` unless the origin has no model to optimize. */
static enum status run_with_origin(struct attempt *attempt, bool *has_result, struct error *err)
{
    struct job *job = &attempt->job;
    const struct origin_kind *kind = origin_kind_of(&attempt->record);
    if (!kind)
        return error_set(err, STATUS_UNREACHABLE, "the job needs a newer version of onnxfuse");
    struct origin_run run = {attempt->config, attempt->store, &attempt->record, job,
                             .budget_bytes = attempt->config->max_upload_bytes};
    job_tell_progress(job, "fetch");
    enum status status = kind->fetch(&run, err);
    *has_result = !status && job->model_fd >= 0;
    if (*has_result)
        status = optimize_job(attempt, err);
    if (*has_result && !status && kind->publish) {
        job_tell_progress(job, "publish");
        status = kind->publish(&run, err);
    }
    if (kind->end && run.state)
        kind->end(run.state);
    return status;
}

static enum status load(struct attempt *attempt, struct error *err)
{
    struct store *store = attempt->store;
    job_set_limits(&attempt->job, attempt->config);
    snprintf(attempt->job.name, sizeof attempt->job.name, "%s", attempt->record.name);
    if (options_from_json(attempt->record.options, &attempt->job.options, err))
        return err->status;
    return store->ops->open_inputs(store, attempt->record.id, take_input, attempt, err);
}

static enum status optimize_to_file(struct attempt *attempt, int *result_fd, struct error *err)
{
    bool has_result = true;
    if (attempt->record.origin ? run_with_origin(attempt, &has_result, err)
                               : optimize_job(attempt, err))
        return err->status;
    return has_result ? keep_result(attempt, result_fd, err) : STATUS_OK;
}

static void log_end(const struct record *record)
{
    log_event(LOG_LEVEL_INFO, "job_ended",
              json_pack("{ss ss sI sO*}", "job_id", record->id, "state", state_name(record->state),
                        "duration_ms", (json_int_t)(record->finished_ms - record->started_ms),
                        "code", json_object_get(record->error, "code")));
}

static enum status finish(struct attempt *attempt, const struct error *failure, int result_fd,
                          struct error *err)
{
    struct store *store = attempt->store;
    char *report;
    if (outcome_describe(&attempt->record, &attempt->job, failure, &report, err))
        return err->status;
    enum status status =
        store->ops->finish(store, &attempt->record, report, failure ? -1 : result_fd, err);
    free(report);
    /* The job is another worker's by now, or was cancelled. The store is not at fault. */
    if (status == STATUS_CANCELLED) {
        log_event(LOG_LEVEL_INFO, "lease_lost", json_pack("{ss}", "job_id", attempt->record.id));
        return STATUS_OK;
    }
    if (!status && !atomic_load(&attempt->job.cancel))
        log_end(&attempt->record);
    return status;
}

/* The client was promised a result, so a full disk makes the job wait rather than fail. */
static void postpone(struct attempt *attempt, const struct error *cause)
{
    struct record *record = &attempt->record;
    if (cause->status == STATUS_UNREACHABLE)
        log_event(
            LOG_LEVEL_ERROR, "job_postponed",
            json_pack("{ss so}", "job_id", record->id, "detail", text_to_json(cause->message)));
    else
        outcome_log_trouble(record->id, cause);
    json_decref(record->error);
    record->error = outcome_error(cause);
    record->crashes = 0; /* It has run without one, so it need not run alone any more. */
    int64_t doublings = record->attempt - 1;
    attempt->delay_ms = INT64_C(1000)
                        << (doublings < DELAY_DOUBLINGS_MAX ? doublings : DELAY_DOUBLINGS_MAX);
}

/* An I/O error may pass, as when descriptors have run out, and ending a job deletes its inputs. */
static bool has_tries_left(enum status status, const struct record *record)
{
    int64_t tries = record->attempt - record->excused;
    return (status == STATUS_IO && tries < IO_ATTEMPTS_MAX) ||
           (status == STATUS_UNREACHABLE && tries < UPSTREAM_ATTEMPTS_MAX);
}

bool attempt_run(struct attempt *attempt)
{
    int result_fd = -1;
    struct error failure;
    struct error err;
    enum status status = load(attempt, &failure);
    bool is_store_away = status == STATUS_UNREACHABLE;
    if (!status)
        status = optimize_to_file(attempt, &result_fd, &failure);
    bool has_ended = false;
    attempt->delay_ms = 0;
    bool uses_a_try = !is_store_away && has_tries_left(status, &attempt->record);
    if (uses_a_try || is_store_away || status == STATUS_NO_SPACE) {
        postpone(attempt, &failure);
    } else if (status != STATUS_CANCELLED) {
        has_ended = !finish(attempt, status ? &failure : NULL, result_fd, &err);
        if (!has_ended)
            postpone(attempt, &err);
    }
    attempt->record.excused += !uses_a_try;
    if (result_fd >= 0)
        close(result_fd);
    return has_ended;
}
