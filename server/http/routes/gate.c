#include "server/http/routes/gate.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "server/access/sites.h"
#include "server/config/role.h"
#include "server/http/routes/hooks.h"

#define BEARER "Bearer "

/* With no token to ask for, any page in a browser on this machine could otherwise use it. */
static void check_site(struct exchange *exchange)
{
    const struct config *config = exchange->resources->config;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (host && !host_is_allowed(config, host))
        problem_set(&exchange->problem, MHD_HTTP_FORBIDDEN, "forbidden",
                    "the host %.200s is not in allowed_hosts, and the service has no token", host);
    else if (origin && !origin_is_own(origin, host) && !origin_is_listed(config, origin))
        problem_set(&exchange->problem, MHD_HTTP_FORBIDDEN, "forbidden",
                    "the origin %.200s is not in cors_origins", origin);
}

static unsigned granted_scopes(const struct exchange *exchange)
{
    const char *header = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return 0;
    header += strlen(BEARER);
    return tokens_scopes(&exchange->resources->gate->tokens, header + strspn(header, " "));
}

static bool needs_token(const struct route *route)
{
    return route != &route_health && route != &route_ready && route != &route_preflight &&
           route != &route_dashboard && route != &route_static;
}

static void check_token(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    if (!needs_token(route))
        return;
    bool is_read = strcmp(route->method, "GET") == 0;
    unsigned scopes = granted_scopes(exchange);
    if (!scopes)
        problem_set(&exchange->problem, MHD_HTTP_UNAUTHORIZED, "unauthorized",
                    "send a known token in the header \"Authorization: Bearer TOKEN\"");
    else if (!(scopes & (is_read ? SCOPE_READ : SCOPE_WRITE)))
        problem_set(&exchange->problem, MHD_HTTP_FORBIDDEN, "forbidden",
                    "%s needs a token with the %s scope", route->method,
                    is_read ? "read" : "write");
}

/* Uploads for stored jobs are counted apart, so that they stay possible while workers are busy. */
static atomic_uint_fast64_t *places_for(const struct exchange *exchange)
{
    struct gate *gate = exchange->resources->gate;
    if (exchange->route == &route_optimize || exchange->route == &route_inspect)
        return &gate->waiting_jobs;
    /* A hook is open to anyone until its body is in, so it must not use up the places of others. */
    bool is_upload =
        strcmp(exchange->route->method, "POST") == 0 && !route_is_hook(exchange->route);
    return is_upload ? &gate->uploads : NULL;
}

static bool take_place(struct exchange *exchange)
{
    atomic_uint_fast64_t *taken = places_for(exchange);
    uint64_t limit = exchange->resources->config->max_waiting_jobs;
    uint_fast64_t count = atomic_load(taken);
    while (count < limit) {
        if (atomic_compare_exchange_weak(taken, &count, count + 1))
            return true;
    }
    problem_set(&exchange->problem, MHD_HTTP_TOO_MANY_REQUESTS, "busy",
                "the limit of %" PRIu64
                " jobs under way (max_waiting_jobs) is reached; try again%s",
                limit, taken == &exchange->resources->gate->uploads ? "" : ", or use POST /jobs");
    return false;
}

bool gate_refuse_if_draining(struct exchange *exchange)
{
    if (!atomic_load(&exchange->resources->gate->is_draining))
        return false;
    problem_set(&exchange->problem, MHD_HTTP_SERVICE_UNAVAILABLE, "shutting_down",
                "the service is stopping and takes no new work");
    return true;
}

static bool refuse_if_worker(struct exchange *exchange)
{
    if (role_takes_work(exchange->resources->config))
        return false;
    problem_set(&exchange->problem, MHD_HTTP_SERVICE_UNAVAILABLE, "worker_only",
                "this replica has the role worker; send work to one with the role api or all");
    return true;
}

static bool has_room(struct exchange *exchange)
{
    if (strcmp(exchange->route->method, "POST") == 0 &&
        (refuse_if_worker(exchange) || gate_refuse_if_draining(exchange)))
        return false;
    return !places_for(exchange) || take_place(exchange);
}

bool gate_enter(struct exchange *exchange)
{
    struct gate *gate = exchange->resources->gate;
    bool has_own_secret = route_is_hook(exchange->route);
    if (!has_own_secret && gate->tokens.count)
        check_token(exchange);
    else if (!has_own_secret)
        check_site(exchange);
    if (exchange->problem.http_status)
        return false;
    /* Counted first, so that a drain either waits for this request or is seen by it. */
    atomic_fetch_add(&gate->requests, 1);
    if (has_room(exchange))
        return true;
    atomic_fetch_sub(&gate->requests, 1);
    return false;
}

void gate_leave(const struct exchange *exchange)
{
    struct gate *gate = exchange->resources->gate;
    if (places_for(exchange))
        atomic_fetch_sub(places_for(exchange), 1);
    atomic_fetch_sub(&gate->requests, 1);
}
