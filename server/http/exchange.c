#include "server/http/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/text.h"
#include "server/http/header.h"
#include "server/http/route.h"

static const struct route *const routes[] = {&route_optimize, &route_inspect, &route_passes,
                                             &route_health,   &route_openapi, NULL};

void exchange_log(const struct exchange *exchange, const char *message)
{
    flockfile(stderr);
    fprintf(stderr, "onnxfuse: job %s: ", exchange->job_id);
    text_print(stderr, message);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static bool is_get(const struct route *route)
{
    return strcmp(route->method, "GET") == 0;
}

static bool path_fits(const char *pattern, const char *path, char *job_id)
{
    const char *slot = strstr(pattern, "{id}");
    if (!slot)
        return strcmp(pattern, path) == 0;
    size_t before = (size_t)(slot - pattern);
    if (strncmp(pattern, path, before) != 0 ||
        strspn(path + before, "0123456789abcdef") != 2 * JOB_ID_BYTES ||
        strcmp(slot + strlen("{id}"), path + before + 2 * JOB_ID_BYTES) != 0)
        return false;
    memcpy(job_id, path + before, 2 * JOB_ID_BYTES);
    return true;
}

static void try_routes(struct exchange *exchange, const struct route *const *list,
                       const char *method, const char *path)
{
    for (; *list; list++) {
        const struct route *route = *list;
        if (!path_fits(route->path, path, exchange->job_id))
            continue;
        size_t used = strlen(exchange->allowed);
        snprintf(exchange->allowed + used, sizeof exchange->allowed - used, "%s%s",
                 used ? ", " : "", is_get(route) ? "GET, HEAD" : route->method);
        if (strcmp(method, route->method) == 0 || (is_get(route) && strcmp(method, "HEAD") == 0))
            exchange->route = route;
    }
}

static void find_route(struct exchange *exchange, const char *method, const char *path)
{
    try_routes(exchange, routes, method, path);
    try_routes(exchange, job_routes, method, path);
    if (!exchange->allowed[0])
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "nothing is at %.200s; models go to POST /optimize, and GET /openapi.yaml "
                    "lists every route",
                    path);
    else if (!exchange->route)
        problem_set(&exchange->problem, MHD_HTTP_METHOD_NOT_ALLOWED, "method_not_allowed",
                    "%s takes %s, not %.20s", path, exchange->allowed, method);
}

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

static struct MHD_Response *problem_response(const struct exchange *exchange)
{
    const struct problem *problem = &exchange->problem;
    if (problem->http_status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        exchange_log(exchange, problem->detail);
    struct MHD_Response *response =
        response_from_json(problem_to_json(problem), "application/problem+json");
    if (problem->http_status == MHD_HTTP_TOO_MANY_REQUESTS)
        return response_with_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (problem->http_status != MHD_HTTP_METHOD_NOT_ALLOWED)
        return response;
    return response_with_header(response, MHD_HTTP_HEADER_ALLOW, exchange->allowed);
}

static enum MHD_Result answer(struct exchange *exchange)
{
    struct MHD_Response *response =
        has_failed(exchange) ? NULL : exchange->route->respond(exchange);
    unsigned http_status = exchange->http_status;
    if (has_failed(exchange)) {
        end_route(exchange);
        http_status = exchange->problem.http_status;
        response = problem_response(exchange);
    }
    if (exchange->job_id[0])
        response = response_with_header(response, "X-Job-Id", exchange->job_id);
    if (!response)
        return MHD_NO;
    enum MHD_Result queued = MHD_queue_response(exchange->connection, http_status, response);
    MHD_destroy_response(response);
    return queued;
}

/*
 * A client that is already sending would see an early answer as a broken connection. So only one
 * that waits for leave to send is refused at once; any other's body is read and dropped first.
 */
static enum MHD_Result begin(struct exchange *exchange, const char *method, const char *path)
{
    find_route(exchange, method, path);
    if (!has_failed(exchange) && exchange->route->begin)
        exchange->route->begin(exchange);
    bool is_waiting = header_is(exchange_header(exchange, MHD_HTTP_HEADER_EXPECT), "100-continue");
    return has_failed(exchange) && is_waiting ? answer(exchange) : MHD_YES;
}

static void receive(struct exchange *exchange, const char *bytes, size_t size)
{
    if (!has_failed(exchange) && exchange->route->receive)
        exchange->route->receive(exchange, bytes, size);
    /* Frees the disk now, not when the rest of the body has been dropped. */
    if (has_failed(exchange))
        end_route(exchange);
}

enum MHD_Result exchange_step(void *resources, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **slot)
{
    (void)version;
    struct exchange *exchange = *slot;
    if (!exchange) {
        exchange = malloc(sizeof *exchange);
        if (!exchange)
            return MHD_NO;
        *exchange = (struct exchange){
            .resources = resources, .connection = connection, .http_status = MHD_HTTP_OK};
        *slot = exchange;
        return begin(exchange, method, path);
    }
    if (*size == 0)
        return answer(exchange);
    receive(exchange, bytes, *size);
    *size = 0;
    return MHD_YES;
}

void exchange_completed(void *unused, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode cause)
{
    (void)unused;
    (void)connection;
    (void)cause;
    struct exchange *exchange = *slot;
    if (!exchange)
        return;
    end_route(exchange);
    json_decref(exchange->problem.members);
    free(exchange);
    *slot = NULL;
}
