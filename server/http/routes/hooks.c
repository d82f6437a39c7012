#include "server/http/routes/hooks.h"

#include <stdlib.h>
#include <string.h>

#include "server/sources/list.h"

#define PATH_PREFIX "/hooks/"

struct delivery_body {
    char *bytes;
    size_t size;
};

static const struct source *source_of(const struct exchange *exchange)
{
    return source_named(exchange->route->path + strlen(PATH_PREFIX));
}

static void fail_for_memory(struct exchange *exchange)
{
    struct error err;
    error_no_memory(&err);
    problem_from_error(&exchange->problem, &err);
}

static void begin(struct exchange *exchange)
{
    const struct source *source = source_of(exchange);
    if (!source->hook->secret(exchange->resources->config))
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "this hook is off until %s_webhook_secret is set", source->name);
    else if (!(exchange->state = calloc(1, sizeof(struct delivery_body))))
        fail_for_memory(exchange);
}

static void receive(struct exchange *exchange, const char *bytes, size_t size)
{
    struct delivery_body *body = exchange->state;
    if (size > HOOK_BODY_MAX_BYTES - body->size) {
        problem_set(&exchange->problem, MHD_HTTP_CONTENT_TOO_LARGE, "limit_exceeded",
                    "an event has at most %zu bytes", HOOK_BODY_MAX_BYTES);
        return;
    }
    char *grown = realloc(body->bytes, body->size + size + 1);
    if (!grown) {
        fail_for_memory(exchange);
        return;
    }
    body->bytes = grown;
    *(char *)mempcpy(grown + body->size, bytes, size) = '\0';
    body->size += size;
}

static const char *header_of(const struct hook_call *call, const char *name)
{
    return exchange_header(call->context, name);
}

static struct MHD_Response *take_event(struct exchange *exchange, struct hook_call *call)
{
    struct error err;
    call->store = queue_store(exchange->resources->queue);
    if (hook_take(source_of(exchange)->hook, call, &err)) {
        /* Registries retry on 429, but not all of them on 502. */
        if (err.status == STATUS_UNREACHABLE)
            problem_set(&exchange->problem, MHD_HTTP_TOO_MANY_REQUESTS, "busy", "%s", err.message);
        else
            problem_from_error(&exchange->problem, &err);
        return NULL;
    }
    if (json_array_size(call->jobs)) {
        exchange->http_status = MHD_HTTP_ACCEPTED;
        runners_wake(queue_runners(exchange->resources->queue));
    }
    return response_from_json(json_pack("{sO sO}", "jobs", call->jobs, "ignored", call->ignored),
                              MEDIA_JSON);
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    const struct delivery_body *body = exchange->state;
    struct hook_call call = {.config = exchange->resources->config,
                             .header = header_of,
                             .context = exchange,
                             .body = body->bytes ? body->bytes : "",
                             .size = body->size};
    const char *forgery = source_of(exchange)->hook->find_forgery(&call);
    if (forgery) {
        problem_set(&exchange->problem, MHD_HTTP_UNAUTHORIZED, "unauthorized", "%s", forgery);
        return NULL;
    }
    call.jobs = json_array();
    call.ignored = json_array();
    struct MHD_Response *response = take_event(exchange, &call);
    json_decref(call.jobs);
    json_decref(call.ignored);
    return response;
}

static void end(void *state)
{
    struct delivery_body *body = state;
    free(body->bytes);
    free(body);
}

#define HOOK_ROUTE(name) {"POST", PATH_PREFIX #name, begin, receive, respond, end},
static const struct route routes[] = {EACH_SOURCE(HOOK_ROUTE)};

const struct route *hook_route_at(const char *path)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (source_at(i)->hook && strcmp(path, routes[i].path) == 0)
            return &routes[i];
    }
    return NULL;
}

bool route_is_hook(const struct route *route)
{
    return route->respond == respond;
}
