/* The routes that tell how the service is doing. */
#include <stdlib.h>

#include "optimizer/base/clock.h"
#include "server/http/routes/gate.h"
#include "server/monitor/snapshot.h"

#define MEDIA_PROMETHEUS "text/plain; version=0.0.4; charset=utf-8"

/* Without the store it sets `err`, and has all the rest. */
static void take_snapshot(const struct resources *resources, struct snapshot *snapshot,
                          struct error *err)
{
    snapshot->config = resources->config;
    metrics_read(&snapshot->metrics);
    snapshot->uptime_s = monotonic_s() - snapshot->metrics.start_s;
    snapshot->is_draining = atomic_load(&resources->gate->is_draining);
    snapshot->has_store = queue_totals(resources->queue, &snapshot->stored, err) == STATUS_OK;
    struct error refusal;
    snapshot->stored.is_refusing = queue_admit(resources->queue, 0, &refusal) != STATUS_OK;
}

static struct MHD_Response *respond_metrics(struct exchange *exchange)
{
    struct snapshot snapshot;
    struct error err;
    take_snapshot(exchange->resources, &snapshot, &err);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    snapshot_print_prometheus(&snapshot, out);
    struct MHD_Response *response =
        fclose(out) ? NULL : MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
    free(text);
    return response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, MEDIA_PROMETHEUS);
}

static struct MHD_Response *respond_stats(struct exchange *exchange)
{
    struct snapshot snapshot;
    struct error err;
    take_snapshot(exchange->resources, &snapshot, &err);
    if (snapshot.has_store)
        return response_from_json(snapshot_to_json(&snapshot), MEDIA_JSON);
    problem_from_error(&exchange->problem, &err);
    return NULL;
}

static struct MHD_Response *respond_ready(struct exchange *exchange)
{
    if (gate_refuse_if_draining(exchange))
        return NULL;
    struct queue_totals totals;
    struct error err;
    struct queue *queue = exchange->resources->queue;
    if (!queue_totals(queue, &totals, &err) && !queue_admit(queue, 0, &err))
        return response_from_json(json_pack("{ss}", "status", "ready"), MEDIA_JSON);
    /* Anyone may ask, and the message may name files. */
    exchange_log(exchange, err.message);
    problem_set(&exchange->problem, MHD_HTTP_SERVICE_UNAVAILABLE, "not_ready",
                "no job could be stored now; the log says why");
    return NULL;
}

const struct route route_metrics = {"GET", "/metrics", .respond = respond_metrics};
const struct route route_stats = {"GET", "/stats", .respond = respond_stats};
const struct route route_ready = {"GET", "/readyz", .respond = respond_ready};
