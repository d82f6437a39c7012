#include "server/service/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/service/wire.h"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"

/* As in nginx: the connection ended before there was an answer. */
#define HTTP_UNANSWERED 499

static bool is_usable_id(const char *id)
{
    size_t length = id ? strspn(id, ID_CHARACTERS) : 0;
    return length > 0 && length <= REQUEST_ID_LENGTH_MAX && !id[length];
}

static void name_request(struct exchange *exchange)
{
    const char *given = exchange_header(exchange, "X-Request-Id");
    if (is_usable_id(given)) {
        snprintf(exchange->request_id, sizeof exchange->request_id, "%s", given);
        return;
    }
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0)
        number = (uint64_t)(monotonic_s() * 1e9);
    snprintf(exchange->request_id, sizeof exchange->request_id, "%016" PRIx64, number);
}

static uint64_t written_bytes(const struct exchange *exchange)
{
    return wire_progress(wire_socket(exchange->connection)).written_bytes;
}

void trace_begin(struct trace *trace, struct exchange *exchange, const char *method,
                 const char *path)
{
    *trace =
        (struct trace){.start_s = monotonic_s(), .written_before_bytes = written_bytes(exchange)};
    snprintf(trace->method, sizeof trace->method, "%s", method);
    snprintf(trace->path, sizeof trace->path, "%s", path);
    name_request(exchange);
}

static json_t *ids_to_json(const struct exchange *exchange)
{
    return json_pack("{ss ss*}", "request_id", exchange->request_id, "job_id",
                     exchange->job_id[0] ? exchange->job_id : NULL);
}

void exchange_log(const struct exchange *exchange, const char *message)
{
    log_event(LOG_LEVEL_ERROR, "failure",
              with_member(ids_to_json(exchange), "message", text_to_json(message)));
}

/* Probes and scrapes come every few seconds, and would bury the rest. */
static enum log_level level_of(const struct route *route, unsigned http_status)
{
    bool is_routine = route == &route_health || route == &route_ready || route == &route_metrics;
    return is_routine && http_status == MHD_HTTP_OK ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;
}

static void log_request(const struct trace *trace, const struct exchange *exchange,
                        const struct request_sample *sample, bool is_complete)
{
    char client[NI_MAXHOST];
    wire_peer(exchange->connection, client, sizeof client);
    json_t *fields = with_member(ids_to_json(exchange), "client", json_string(client));
    fields = with_member(fields, "method", text_to_json(trace->method));
    fields = with_member(fields, "path", text_to_json(trace->path));
    fields = with_member(fields, "status", json_integer(sample->http_status));
    if (exchange->problem.http_status)
        fields = with_member(fields, "code", json_string(exchange->problem.code));
    fields = with_member(fields, "duration_ms", json_real(round(sample->duration_s * 1e6) / 1e3));
    fields =
        with_member(fields, "received_bytes", json_integer((json_int_t)sample->received_bytes));
    fields = with_member(fields, "sent_bytes", json_integer((json_int_t)sample->sent_bytes));
    fields = with_member(fields, "complete", json_boolean(is_complete));
    log_event(level_of(exchange->route, sample->http_status), "request", fields);
}

/* A client that hangs up on its job is no failure of the service, though it is sent a 503. */
static unsigned counted_status(const struct trace *trace, const struct problem *problem)
{
    bool has_left = problem->http_status == MHD_HTTP_SERVICE_UNAVAILABLE &&
                    strcmp(problem->code, status_code(STATUS_CANCELLED)) == 0;
    return has_left || !trace->http_status ? HTTP_UNANSWERED : trace->http_status;
}

void trace_end(const struct trace *trace, const struct exchange *exchange, bool is_complete)
{
    const struct route *route = exchange->route;
    uint64_t written = written_bytes(exchange);
    uint64_t before = trace->written_before_bytes;
    const struct request_sample sample = {
        .method = route ? route->method : "other",
        .path = route ? route->path : "other",
        .http_status = counted_status(trace, &exchange->problem),
        .duration_s = monotonic_s() - trace->start_s,
        .received_bytes = trace->received_bytes,
        .sent_bytes = written > before ? written - before : 0,
    };
    metrics_request_ended(&sample);
    log_request(trace, exchange, &sample, is_complete);
}
