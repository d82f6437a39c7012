/* The totals as JSON. */
#include "server/base/json_build.h"
#include "server/monitor/snapshot.h"

static json_t *with_count(json_t *object, const char *key, uint64_t count)
{
    return with_member(object, key, json_integer((json_int_t)count));
}

static uint64_t count_answers(const struct metrics *metrics, unsigned lowest, unsigned highest)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ROUTES_MAX; i++) {
        for (size_t j = 0; j < HTTP_STATUSES_MAX; j++) {
            const struct answer_count *answer = &metrics->routes[i].answers[j];
            if (answer->http_status >= lowest && answer->http_status <= highest)
                count += answer->count;
        }
    }
    return count;
}

static json_t *requests_to_json(const struct metrics *metrics)
{
    json_t *json = with_count(json_object(), "total", count_answers(metrics, 100, 599));
    json = with_count(json, "succeeded", count_answers(metrics, 100, 399));
    json = with_count(json, "client_errors", count_answers(metrics, 400, 499));
    return with_count(json, "server_errors", count_answers(metrics, 500, 599));
}

static json_t *jobs_to_json(const struct queue_totals *stored)
{
    json_t *json = with_count(json_object(), "queued", stored->queued);
    json = with_count(json, "running", stored->running);
    json = with_count(json, "succeeded", stored->succeeded);
    json = with_count(json, "failed", stored->failed);
    return with_count(json, "cancelled", stored->cancelled);
}

static json_t *bytes_to_json(const struct snapshot *snapshot)
{
    json_t *json = with_count(json_object(), "received", snapshot->metrics.received_bytes);
    json = with_count(json, "sent", snapshot->metrics.sent_bytes);
    return with_count(json, "stored", snapshot->stored.stored_bytes);
}

static json_t *fusions_to_json(const struct metrics *metrics)
{
    json_t *json = json_object();
    for (size_t i = 0; i < pass_count(); i++)
        json = with_count(json, pass_at(i)->name, metrics->fusions[i]);
    return json;
}

static json_t *declines_to_json(const struct metrics *metrics)
{
    json_t *json = json_object();
    for (size_t i = 0; i < pass_count(); i++) {
        uint64_t count = 0;
        for (size_t why = 0; why < REASON_COUNT; why++)
            count += metrics->declines[i][why];
        json = with_count(json, pass_at(i)->name, count);
    }
    return json;
}

json_t *snapshot_to_json(const struct snapshot *snapshot)
{
    json_t *json =
        json_pack("{ss sf}", "version", ONNXFUSE_VERSION, "uptime_s", snapshot->uptime_s);
    json = with_count(json, "workers", snapshot->config->workers);
    json = with_member(json, "requests", requests_to_json(&snapshot->metrics));
    json = with_member(json, "jobs", jobs_to_json(&snapshot->stored));
    json = with_member(json, "bytes", bytes_to_json(snapshot));
    json = with_member(json, "fusions", fusions_to_json(&snapshot->metrics));
    return with_member(json, "declines", declines_to_json(&snapshot->metrics));
}
