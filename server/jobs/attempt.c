#include "server/jobs/attempt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/jobs/acceptance.h"
#include "server/jobs/delivery.h"
#include "server/jobs/outcome.h"
#include "server/json/options.h"
#include "server/monitor/log.h"

#define IO_ATTEMPTS_MAX 6
#define DELAY_DOUBLINGS_MAX 8

static enum status take_input(void *context, size_t index, const char *name, int fd,
                              struct error *err)
{
    struct job *job = context;
    if (index == 0)
        job->model_fd = fd;
    else if (strcmp(name, STORED_INPUTS_NAME) == 0)
        job->inputs_fd = fd;
    else
        return data_files_take(&job->data, name, fd, err);
    return STATUS_OK;
}

static enum status optimize_to_file(struct attempt *attempt, int *result_fd, struct error *err)
{
    struct store *store = attempt->store;
    struct record *record = &attempt->record;
    struct job *job = &attempt->job;
    job_set_limits(job, attempt->config);
    if (options_from_json(record->options, &job->options, err) ||
        store->ops->open_inputs(store, record->id, take_input, job, err) ||
        pool_run(attempt->pool, job, -1, err) ||
        acceptance_check(attempt->verifier, job, -1, err) ||
        file_open_nameless(attempt->config->data_dir, result_fd, err) ||
        delivery_write(job, *result_fd, err))
        return err->status;
    struct stat info;
    if (fstat(*result_fd, &info) != 0)
        return error_from_errno(err, "measure the result");
    record->result_bytes = info.st_size;
    record->result_is_tar = delivery_needs_tar(job->result);
    return STATUS_OK;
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
    char *report = outcome_describe(&attempt->record, &attempt->job, failure);
    enum status status =
        store->ops->finish(store, &attempt->record, report, failure ? -1 : result_fd, err);
    free(report);
    if (!status && !atomic_load(&attempt->job.cancel))
        log_end(&attempt->record);
    return status;
}

/* The client was promised a result, so a full disk makes the job wait rather than fail. */
static void postpone(struct attempt *attempt, const struct error *cause)
{
    struct record *record = &attempt->record;
    outcome_log_trouble(record->id, cause);
    json_decref(record->error);
    record->error = outcome_error(cause);
    record->crashes = 0; /* It has run without one, so it need not run alone any more. */
    int64_t doublings = record->attempt - 1;
    attempt->delay_ms = INT64_C(1000)
                        << (doublings < DELAY_DOUBLINGS_MAX ? doublings : DELAY_DOUBLINGS_MAX);
}

bool attempt_run(struct attempt *attempt)
{
    int result_fd = -1;
    struct error failure;
    struct error err;
    enum status status = optimize_to_file(attempt, &result_fd, &failure);
    bool has_ended = false;
    attempt->delay_ms = 0;
    /* An I/O error may pass, as when descriptors have run out, and ending the job deletes its
     * inputs. */
    if (status == STATUS_NO_SPACE ||
        (status == STATUS_IO && attempt->record.attempt < IO_ATTEMPTS_MAX)) {
        postpone(attempt, &failure);
    } else if (status != STATUS_CANCELLED) {
        has_ended = !finish(attempt, status ? &failure : NULL, result_fd, &err);
        if (!has_ended)
            postpone(attempt, &err);
    }
    if (result_fd >= 0)
        close(result_fd);
    return has_ended;
}
