#include "server/service/router.h"

#include <string.h>

#include "server/http/routes/hooks.h"

static const struct route *const routes[] = {
    &route_optimize, &route_inspect, &route_passes,    &route_health, &route_ready, &route_metrics,
    &route_stats,    &route_openapi, &route_dashboard, &route_static, NULL};

static bool is_preflight(const struct exchange *exchange, const char *method)
{
    return strcmp(method, "OPTIONS") == 0 && exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN) &&
           exchange_header(exchange, "Access-Control-Request-Method");
}

static bool is_get(const struct route *route)
{
    return strcmp(route->method, "GET") == 0;
}

static bool file_fits(const char *pattern, size_t before, const char *path, const char **name)
{
    if (strncmp(pattern, path, before) != 0 || !path[before] || strchr(path + before, '/'))
        return false;
    *name = path + before;
    return true;
}

static bool path_fits(const char *pattern, const char *path, struct exchange *exchange)
{
    const char *slot = strstr(pattern, "{file}");
    if (slot)
        return file_fits(pattern, (size_t)(slot - pattern), path, &exchange->file_name);
    slot = strstr(pattern, "{id}");
    if (!slot)
        return strcmp(pattern, path) == 0;
    size_t before = (size_t)(slot - pattern);
    if (strncmp(pattern, path, before) != 0 ||
        strspn(path + before, "0123456789abcdef") != 2 * JOB_ID_BYTES ||
        strcmp(slot + strlen("{id}"), path + before + 2 * JOB_ID_BYTES) != 0)
        return false;
    memcpy(exchange->job_id, path + before, 2 * JOB_ID_BYTES);
    return true;
}

static void try_routes(struct exchange *exchange, const struct route *const *list,
                       const char *method, const char *path)
{
    for (; *list; list++) {
        const struct route *route = *list;
        if (!path_fits(route->path, path, exchange))
            continue;
        size_t used = strlen(exchange->allowed);
        snprintf(exchange->allowed + used, sizeof exchange->allowed - used, "%s%s",
                 used ? ", " : "", is_get(route) ? "GET, HEAD" : route->method);
        if (strcmp(method, route->method) == 0 || (is_get(route) && strcmp(method, "HEAD") == 0))
            exchange->route = route;
    }
}

void router_find(struct exchange *exchange, const char *method, const char *path)
{
    try_routes(exchange, routes, method, path);
    try_routes(exchange, job_routes, method, path);
    try_routes(exchange, (const struct route *const[]){hook_route_at(path), NULL}, method, path);
    if (!exchange->allowed[0])
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "nothing is at %.200s; models go to POST /optimize, and GET /openapi.yaml "
                    "lists every route",
                    path);
    else if (is_preflight(exchange, method))
        exchange->route = &route_preflight;
    else if (!exchange->route)
        problem_set(&exchange->problem, MHD_HTTP_METHOD_NOT_ALLOWED, "method_not_allowed",
                    "%s takes %s, not %.20s", path, exchange->allowed, method);
}
