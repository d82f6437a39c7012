#include "server/service/exchange.h"

#include <inttypes.h>
#include <stdlib.h>

#include "optimizer/base/clock.h"
#include "server/base/json_print.h"
#include "server/http/header.h"
#include "server/http/pace.h"
#include "server/http/routes/gate.h"
#include "server/service/cors.h"
#include "server/service/router.h"
#include "server/service/trace.h"
#include "server/service/watchdog.h"
#include "server/service/wire.h"

/* A refused body of up to this size is read and dropped, which keeps the connection usable. */
#define DROPPED_BODY_MAX_BYTES ((uint64_t)1 << 20)

/* An exchange, with what routes need not see of it. */
struct passage {
    struct exchange exchange;
    struct trace trace;
    double body_deadline_s;
    bool has_entered;
    bool was_answered_early;
};

static bool has_failed(const struct exchange *exchange)
{
    return exchange->problem.http_status != 0;
}

static void end_route(struct exchange *exchange)
{
    if (exchange->state)
        exchange->route->end(exchange->state);
    exchange->state = NULL;
}

static void release(struct passage *passage)
{
    end_route(&passage->exchange);
    if (passage->has_entered)
        gate_leave(&passage->exchange);
    passage->has_entered = false;
}

static struct MHD_Response *problem_response(const struct exchange *exchange)
{
    const struct problem *problem = &exchange->problem;
    if (problem->http_status >= MHD_HTTP_INTERNAL_SERVER_ERROR &&
        problem->http_status != MHD_HTTP_SERVICE_UNAVAILABLE)
        exchange_log(exchange, problem->detail);
    struct MHD_Response *response =
        response_from_json(problem_to_json(problem), "application/problem+json");
    switch (problem->http_status) {
    case MHD_HTTP_UNAUTHORIZED:
        return response_with_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                    "Bearer realm=\"onnxfuse\"");
    case MHD_HTTP_METHOD_NOT_ALLOWED:
        return response_with_header(response, MHD_HTTP_HEADER_ALLOW, exchange->allowed);
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return response_with_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    default:
        return response;
    }
}

static struct MHD_Response *with_common_headers(const struct exchange *exchange,
                                                struct MHD_Response *response)
{
    if (exchange->job_id[0])
        response = response_with_header(response, "X-Job-Id", exchange->job_id);
    response = response_with_header(response, "X-Request-Id", exchange->request_id);
    response = response_with_header(response, "X-Content-Type-Options", "nosniff");
    return cors_add_headers(exchange, response);
}

/* NULL only with a problem. A route that names none has run out of memory. */
static struct MHD_Response *route_response(struct exchange *exchange)
{
    struct MHD_Response *response =
        with_common_headers(exchange, exchange->route->respond(exchange));
    if (!response && !has_failed(exchange)) {
        struct error err;
        error_no_memory(&err);
        problem_from_error(&exchange->problem, &err);
    }
    return response;
}

static enum MHD_Result answer(struct passage *passage)
{
    struct exchange *exchange = &passage->exchange;
    watchdog_set_phase(exchange->connection, PHASE_SERVING);
    struct MHD_Response *response = has_failed(exchange) ? NULL : route_response(exchange);
    unsigned http_status = exchange->http_status;
    if (has_failed(exchange)) {
        end_route(exchange);
        http_status = exchange->problem.http_status;
        response = with_common_headers(exchange, problem_response(exchange));
    }
    if (!watchdog_lets_stay(exchange->connection))
        response = response_with_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (!response)
        return MHD_NO;
    passage->trace.http_status = http_status;
    watchdog_set_phase(exchange->connection, PHASE_SENDING);
    enum MHD_Result queued = MHD_queue_response(exchange->connection, http_status, response);
    MHD_destroy_response(response);
    return queued;
}

/*
 * Closing at once would reset the connection, and a client that is still sending would lose the
 * answer. So the body is dropped until the client leaves or the watchdog ends the wait.
 */
static enum MHD_Result answer_early(struct passage *passage)
{
    const struct exchange *exchange = &passage->exchange;
    passage->was_answered_early = true;
    passage->trace.http_status = exchange->problem.http_status;
    watchdog_set_phase(exchange->connection, PHASE_LINGERING);
    struct MHD_Response *headers = with_common_headers(exchange, problem_response(exchange));
    if (!headers)
        return MHD_NO;
    size_t size;
    char *body = json_print_take(problem_to_json(&exchange->problem), &size);
    bool is_sent = body && wire_answer_early(exchange->connection, exchange->problem.http_status,
                                             headers, body, size);
    free(body);
    MHD_destroy_response(headers);
    return is_sent ? MHD_YES : MHD_NO;
}

static bool can_wait_for_body(const struct exchange *exchange)
{
    if (exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return false;
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    switch (exchange->problem.http_status) {
    case MHD_HTTP_REQUEST_TIMEOUT:
    case MHD_HTTP_CONTENT_TOO_LARGE:
    case MHD_HTTP_TOO_MANY_REQUESTS:
    case MHD_HTTP_SERVICE_UNAVAILABLE:
        return size == 0;
    default:
        return size <= DROPPED_BODY_MAX_BYTES;
    }
}

/* libmicrohttpd calls us for no byte of a chunk's header or a trailer, however many there are. */
static enum MHD_Result await_body(const struct passage *passage)
{
    const struct exchange *exchange = &passage->exchange;
    bool is_needed = !has_failed(exchange) && exchange->route->receive;
    watchdog_set_phase(exchange->connection, is_needed ? PHASE_RECEIVING : PHASE_DISCARDING);
    return MHD_YES;
}

/* Frees the disk and the place in the queue now, not when the body has ended. */
static enum MHD_Result refuse(struct passage *passage)
{
    release(passage);
    return can_wait_for_body(&passage->exchange) ? await_body(passage) : answer_early(passage);
}

static enum MHD_Result begin(struct passage *passage, const char *method, const char *path)
{
    struct exchange *exchange = &passage->exchange;
    watchdog_set_phase(exchange->connection, PHASE_SERVING);
    trace_begin(&passage->trace, exchange, method, path);
    router_find(exchange, method, path);
    passage->has_entered = !has_failed(exchange) && gate_enter(exchange);
    if (passage->has_entered && exchange->route->begin)
        exchange->route->begin(exchange);
    exchange_restart_timeout(exchange);
    passage->body_deadline_s = pace_start(exchange->resources->config, monotonic_s());
    if (!has_failed(exchange))
        return await_body(passage);
    if (!header_is(exchange_header(exchange, MHD_HTTP_HEADER_EXPECT), "100-continue"))
        return refuse(passage);
    release(passage);
    return answer(passage);
}

static void check_pace(struct passage *passage, size_t size)
{
    const struct config *config = passage->exchange.resources->config;
    double now_s = monotonic_s();
    passage->body_deadline_s = pace_advance(config, passage->body_deadline_s, size, now_s);
    if (passage->body_deadline_s < now_s)
        problem_set(&passage->exchange.problem, MHD_HTTP_REQUEST_TIMEOUT, "too_slow",
                    "the body arrives at less than %" PRIu64 " bytes a second (min_bytes_per_s)",
                    config->min_bytes_per_s);
}

static enum MHD_Result receive(struct passage *passage, const char *bytes, size_t size)
{
    struct exchange *exchange = &passage->exchange;
    passage->trace.received_bytes += size;
    if (passage->was_answered_early)
        return MHD_YES;
    watchdog_set_phase(exchange->connection, PHASE_SERVING);
    check_pace(passage, size);
    if (!has_failed(exchange) && !exchange->route->receive &&
        passage->trace.received_bytes > DROPPED_BODY_MAX_BYTES)
        problem_set(&exchange->problem, MHD_HTTP_CONTENT_TOO_LARGE, "limit_exceeded",
                    "this route takes no body");
    if (!has_failed(exchange) && exchange->route->receive) {
        double start_s = monotonic_s();
        exchange->route->receive(exchange, bytes, size);
        /* A stalled disk, or a verifier that starts slowly, is not the client's fault. */
        passage->body_deadline_s += monotonic_s() - start_s;
        exchange_restart_timeout(exchange);
    }
    return has_failed(exchange) ? refuse(passage) : await_body(passage);
}

enum MHD_Result exchange_step(void *resources, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **slot)
{
    (void)version;
    struct passage *passage = *slot;
    if (!passage) {
        passage = malloc(sizeof *passage);
        if (!passage)
            return MHD_NO;
        *passage = (struct passage){.exchange = {.resources = resources,
                                                 .connection = connection,
                                                 .http_status = MHD_HTTP_OK}};
        *slot = passage;
        return begin(passage, method, path);
    }
    size_t received = *size;
    *size = 0;
    if (received)
        return receive(passage, bytes, received);
    return passage->was_answered_early ? MHD_NO : answer(passage);
}

void exchange_completed(void *unused, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode cause)
{
    (void)unused;
    struct passage *passage = *slot;
    if (!passage)
        return;
    release(passage);
    trace_end(&passage->trace, &passage->exchange, cause == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    watchdog_set_phase(connection, PHASE_HEADERS);
    json_decref(passage->exchange.problem.members);
    free(passage);
    *slot = NULL;
}
