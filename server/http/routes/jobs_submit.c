/* POST /jobs: receives a model, stores it and answers before it has run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/routes/jobs.h"
#include "server/http/upload/submission.h"

#define KEY_LENGTH_MAX 255

_Static_assert(2 * JOB_ID_BYTES == RECORD_ID_LENGTH, "an exchange and a record hold the same id");

static const char *key_of(const struct exchange *exchange)
{
    return exchange_header(exchange, "Idempotency-Key");
}

static bool is_valid_key(const char *key)
{
    size_t length = 0;
    while (key[length] >= ' ' && key[length] <= '~')
        length++;
    return !key[length] && length > 0 && length <= KEY_LENGTH_MAX;
}

/* A server that was away may be back, so only a lack of room spares the client its upload. */
static enum status check_disk(const struct exchange *exchange, struct error *err)
{
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size_bytes = length ? strtoull(length, NULL, 10) : 0;
    /* No room would help an upload past the limit, and it is told so. */
    if (size_bytes > exchange->resources->config->max_upload_bytes)
        return STATUS_OK;
    enum status status = queue_admit(exchange->resources->queue, size_bytes, err);
    return status == STATUS_NO_SPACE ? status : STATUS_OK;
}

/* A repeated request adds no job, so there is always room for it. */
static enum status find_room(const struct exchange *exchange, bool *has_room, struct error *err)
{
    struct store *store = queue_store(exchange->resources->queue);
    struct store_totals totals;
    struct record earlier = {0};
    const char *key = key_of(exchange);
    if (store->ops->totals(store, &totals, err) ||
        (key && store->ops->find_key(store, key, &earlier, err)))
        return err->status;
    bool is_repeated = record_exists(&earlier);
    record_fini(&earlier);
    *has_room =
        is_repeated || totals.jobs[STATE_QUEUED] < exchange->resources->config->max_queued_jobs;
    return *has_room && !is_repeated ? check_disk(exchange, err) : STATUS_OK;
}

static void begin(struct exchange *exchange)
{
    const char *key = key_of(exchange);
    bool has_room = false;
    struct error err;
    if (key && !is_valid_key(key))
        problem_set(&exchange->problem, MHD_HTTP_BAD_REQUEST, "invalid_request",
                    "Idempotency-Key must be 1 to %d printable ASCII characters", KEY_LENGTH_MAX);
    else if (find_room(exchange, &has_room, &err))
        problem_from_error(&exchange->problem, &err);
    else if (!has_room)
        problem_set(&exchange->problem, MHD_HTTP_TOO_MANY_REQUESTS, "busy",
                    "the queue has reached max_queued_jobs, which is %llu; try again later",
                    (unsigned long long)exchange->resources->config->max_queued_jobs);
    else
        submission_begin(exchange, JOB_OPTIMIZE);
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    const struct job *job = submission_finish(exchange);
    if (!job)
        return NULL;
    struct record stored;
    bool is_other_request;
    struct error err;
    if (queue_submit(exchange->resources->queue, exchange->job_id, key_of(exchange), job, &stored,
                     &is_other_request, &err))
        return jobs_fail(exchange, &err);
    memcpy(exchange->job_id, stored.id, sizeof stored.id);
    if (is_other_request) {
        record_fini(&stored);
        problem_set(&exchange->problem, MHD_HTTP_UNPROCESSABLE_CONTENT, "key_reused",
                    "job %s has this Idempotency-Key, but other files or options; use a new key",
                    exchange->job_id);
        return NULL;
    }
    char location[sizeof "/jobs/" + RECORD_ID_LENGTH];
    snprintf(location, sizeof location, "/jobs/%s", stored.id);
    exchange->http_status = MHD_HTTP_ACCEPTED;
    return response_with_header(jobs_record_response(&stored), MHD_HTTP_HEADER_LOCATION, location);
}

const struct route route_job_submit = {.method = "POST",
                                       .path = "/jobs",
                                       .begin = begin,
                                       .receive = submission_receive,
                                       .respond = respond,
                                       .end = submission_end};
