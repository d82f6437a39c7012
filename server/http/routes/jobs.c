/* A stored job's state and report, and its cancellation or removal. */
#include "server/http/routes/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/json_parse.h"
#include "server/report/summary.h"
#include "server/store/record_json.h"

struct MHD_Response *jobs_fail(struct exchange *exchange, const struct error *err)
{
    problem_from_error(&exchange->problem, err);
    return NULL;
}

struct MHD_Response *jobs_record_response(struct record *record)
{
    struct MHD_Response *response = response_from_json(record_to_json(record), MEDIA_JSON);
    record_fini(record);
    return response;
}

bool jobs_find(struct exchange *exchange, struct record *record)
{
    struct store *store = queue_store(exchange->resources->queue);
    struct error err;
    if (store->ops->find(store, exchange->job_id, record, &err))
        problem_from_error(&exchange->problem, &err);
    else if (!record_exists(record))
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "there is no job %s; it may have been removed, or have expired",
                    exchange->job_id);
    return record_exists(record);
}

void jobs_refuse_part(struct exchange *exchange, const struct record *record, const char *part)
{
    struct problem *problem = &exchange->problem;
    const char *cause = json_string_value(json_object_get(record->error, "detail"));
    if (!record_has_ended(record))
        problem_set(problem, MHD_HTTP_CONFLICT, "not_finished",
                    "the job is still %s; /jobs/%s/events tells when it ends",
                    state_name(record->state), record->id);
    else if (record->state == STATE_CANCELLED)
        problem_set(problem, MHD_HTTP_CONFLICT, "no_result",
                    "the job has no %s, as it was cancelled", part);
    else if (cause)
        problem_set(problem, MHD_HTTP_CONFLICT, "no_result", "the job has no %s, as it failed: %s",
                    part, cause);
    else
        problem_set(problem, MHD_HTTP_CONFLICT, "no_result",
                    "the job's %s is not kept; POST /jobs keeps a result until it is removed",
                    part);
}

static struct MHD_Response *respond_with_state(struct exchange *exchange)
{
    struct record record;
    return jobs_find(exchange, &record) ? jobs_record_response(&record) : NULL;
}

json_t *jobs_load_report(struct exchange *exchange)
{
    struct store *store = queue_store(exchange->resources->queue);
    struct record record;
    if (!jobs_find(exchange, &record))
        return NULL;
    char *report;
    struct error err;
    if (store->ops->read_report(store, record.id, &report, &err))
        problem_from_error(&exchange->problem, &err);
    else if (!report)
        jobs_refuse_part(exchange, &record, "report");
    record_fini(&record);
    if (!report)
        return NULL;
    json_t *json;
    if (json_parse(report, strlen(report), 0, &json, NULL, &err))
        problem_from_error(&exchange->problem, &err);
    else if (!json)
        problem_set(&exchange->problem, MHD_HTTP_INTERNAL_SERVER_ERROR, "io_error",
                    "the job's report cannot be read");
    free(report);
    return json;
}

static struct MHD_Response *respond_with_report(struct exchange *exchange)
{
    json_t *report = jobs_load_report(exchange);
    if (!report)
        return NULL;
    json_object_del(report, SUMMARY_KEY);
    json_object_del(report, "block");
    return response_from_json(report, MEDIA_JSON);
}

static struct MHD_Response *respond_with_block(struct exchange *exchange)
{
    json_t *report = jobs_load_report(exchange);
    json_t *block = json_incref(json_object_get(report, "block"));
    if (report && !block)
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "no_result",
                    "the model has no repeated block that is small enough to draw");
    json_decref(report);
    return block ? response_from_json(block, MEDIA_JSON) : NULL;
}

static struct MHD_Response *cancel_or_remove(struct exchange *exchange)
{
    struct queue *queue = exchange->resources->queue;
    struct store *store = queue_store(queue);
    struct record record;
    struct error err;
    if (!jobs_find(exchange, &record))
        return NULL;
    bool had_ended = record_has_ended(&record);
    record_fini(&record);
    if (had_ended) {
        if (store->ops->remove(store, exchange->job_id, &err))
            return jobs_fail(exchange, &err);
        exchange->http_status = MHD_HTTP_NO_CONTENT;
        return MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    }
    if (queue_cancel(queue, exchange->job_id, &record, &err))
        return jobs_fail(exchange, &err);
    /* If it ended in the meantime, the client learns how. */
    return record_exists(&record) ? jobs_record_response(&record) : respond_with_state(exchange);
}

static const struct route route_job_state = {
    .method = "GET", .path = "/jobs/{id}", .respond = respond_with_state};

static const struct route route_job_delete = {
    .method = "DELETE", .path = "/jobs/{id}", .respond = cancel_or_remove};

static const struct route route_job_report = {
    .method = "GET", .path = "/jobs/{id}/report", .respond = respond_with_report};

static const struct route route_job_block = {
    .method = "GET", .path = "/jobs/{id}/block", .respond = respond_with_block};

const struct route *const job_routes[] = {&route_job_list,   &route_job_submit, &route_job_state,
                                          &route_job_delete, &route_job_model,  &route_job_report,
                                          &route_job_block,  &route_job_events, NULL};
