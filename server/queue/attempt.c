#include "server/queue/attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/job/delivery.h"
#include "server/job/pipeline.h"
#include "server/monitor/log.h"
#include "server/options/stored.h"
#include "server/queue/outcome.h"
#include "server/sources/list.h"

#define IO_ATTEMPTS_MAX 6
#define UPSTREAM_ATTEMPTS_MAX 20 /* With the delays between them, about an hour. */
#define DELAY_DOUBLINGS_MAX 8

/* option_count() if the input is no option's file. */
static size_t row_of_input(const char *name)
{
    size_t length = strlen(STORED_OPTION_PREFIX);
    return strncmp(name, STORED_OPTION_PREFIX, length) ? option_count()
                                                       : option_index(name + length);
}

static enum status take_input(void *context, size_t index, const char *name, int fd,
                              struct error *err)
{
    struct attempt *attempt = context;
    struct job *job = &attempt->job;
    size_t row = row_of_input(name);
    /* Only an uploaded model is without a name. */
    if (index == 0 && !*name)
        job->model_fd = fd;
    else if (row < option_count())
        job->option_fds[row] = fd;
    else
        return data_files_take(&job->data, name, fd, err);
    return STATUS_OK;
}

/* The two ends of a stored job's way. */
struct passage {
    struct attempt *attempt;
    const struct source *source; /* NULL for an uploaded model. */
    struct origin_run origin;
    int result_fd;
};

static enum status fetch(void *context, struct error *err)
{
    struct passage *passage = context;
    if (!passage->attempt->record.origin)
        return STATUS_OK;
    passage->source = source_named(origin_text(&passage->origin, "kind"));
    if (!passage->source)
        return error_set(err, STATUS_UNREACHABLE, "the job needs a newer version of onnxfuse");
    job_tell_progress(&passage->attempt->job, STEP_FETCH);
    return passage->source->fetch(&passage->origin, err);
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
    attempt->record.result_is_tar = delivery_needs_tar(&attempt->job);
    return STATUS_OK;
}

static enum status publish(void *context, struct error *err)
{
    struct passage *passage = context;
    if (passage->source && passage->source->publish) {
        job_tell_progress(&passage->attempt->job, STEP_PUBLISH);
        if (passage->source->publish(&passage->origin, err))
            return err->status;
    }
    return keep_result(passage->attempt, &passage->result_fd, err);
}

static enum status load(struct attempt *attempt, struct error *err)
{
    struct store *store = attempt->store;
    snprintf(attempt->job.name, sizeof attempt->job.name, "%s", attempt->record.name);
    if (options_from_json(attempt->record.options, &attempt->job.options, err))
        return err->status;
    return store->ops->open_inputs(store, attempt->record.id, take_input, attempt, err);
}

static enum status optimize_to_file(struct attempt *attempt, int *result_fd, struct error *err)
{
    struct passage passage = {.attempt = attempt,
                              .origin = {attempt->config, attempt->store, &attempt->record,
                                         &attempt->job,
                                         .budget_bytes = attempt->config->max_upload_bytes},
                              .result_fd = -1};
    attempt->job.ends = (struct ends){.fetch = fetch, .publish = publish, .context = &passage};
    enum status status = pipeline_run(&attempt->job, err);
    attempt->job.ends = (struct ends){0};
    if (status && passage.source && passage.source->explain)
        passage.source->explain(&passage.origin, err);
    if (passage.source && passage.origin.state && passage.source->end)
        passage.source->end(passage.origin.state);
    *result_fd = passage.result_fd;
    return status;
}

static void log_end(const struct record *record)
{
    log_event(LOG_LEVEL_INFO, "job_ended",
              json_pack("{ss ss sI sO*}", "job_id", record->id, "state", state_name(record->state),
                        "duration_ms", (json_int_t)(record->finished_ms - record->started_ms),
                        "code", json_object_get(record->error, "code")));
}

static enum status store_end(struct attempt *attempt, const char *report, int result_fd,
                             struct error *err)
{
    struct store *store = attempt->store;
    enum status status = store->ops->finish(store, &attempt->record, report, result_fd, err);
    /* The job is another worker's by now, or was cancelled. The store is not at fault. */
    if (status == STATUS_CANCELLED) {
        log_event(LOG_LEVEL_INFO, "lease_lost", json_pack("{ss}", "job_id", attempt->record.id));
        return STATUS_OK;
    }
    if (!status && !atomic_load(&attempt->job.cancel))
        log_end(&attempt->record);
    return status;
}

static enum status finish(struct attempt *attempt, const struct error *failure, int result_fd,
                          struct error *err)
{
    char *report;
    if (outcome_describe(&attempt->record, &attempt->job, failure, &report, err))
        return err->status;
    enum status status = store_end(attempt, report, failure ? -1 : result_fd, err);
    free(report);
    return status;
}

/* Fails the job without its result and report, as either may be what the store cannot take. */
static enum status give_up(struct attempt *attempt, struct error *err)
{
    struct record *record = &attempt->record;
    error_at(err, "the job's end could not be stored");
    log_store_trouble(record->id, err);
    json_decref(record->counters);
    json_decref(record->error);
    record->counters = NULL;
    record->error = outcome_error(err);
    record->state = STATE_FAILED;
    record->result_bytes = 0;
    record->result_is_tar = false;
    return record->error ? store_end(attempt, NULL, -1, err) : error_no_memory(err);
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
        log_store_trouble(record->id, cause);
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
        uses_a_try =
            !has_ended && err.status != STATUS_NO_SPACE && err.status != STATUS_UNREACHABLE;
        if (uses_a_try && !has_tries_left(STATUS_IO, &attempt->record))
            has_ended = !give_up(attempt, &err);
        if (!has_ended)
            postpone(attempt, &err);
    }
    attempt->record.excused += !uses_a_try;
    if (result_fd >= 0)
        close(result_fd);
    return has_ended;
}
