#include "server/http/routes/hooks.h"

#include <stdlib.h>
#include <string.h>

#include "server/config/hook_rules.h"
#include "server/sources/hook.h"

struct delivery_body {
    char *bytes;
    size_t size;
};

static const struct hook *const hooks[] = {&hook_mlflow, &hook_huggingface, &hook_s3};

/* NULL for any other route. */
static const struct hook *hook_of(const struct route *route)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        if (hook_routes[i] == route)
            return hooks[i];
    }
    return NULL;
}

bool route_is_hook(const struct route *route)
{
    return hook_of(route) != NULL;
}

static bool has_rule(const struct config *config, const struct hook *hook)
{
    const struct hook_rule *rule = config->rules;
    while (rule && strcmp(rule->hook, hook->name) != 0)
        rule = rule->next;
    return rule != NULL;
}

enum status hooks_check_config(const struct config *config, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        const char *name = hooks[i]->name;
        if (!hooks[i]->secret(config))
            continue;
        if (hooks[i]->check_config(config, err))
            return err->status;
        if (!has_rule(config, hooks[i]))
            return error_set(err, STATUS_INVALID_OPTION,
                             "%s_webhook_secret is set, but no [rule NAME] has hook = %s", name,
                             name);
    }
    return STATUS_OK;
}

static void fail_for_memory(struct exchange *exchange)
{
    struct error err;
    error_no_memory(&err);
    problem_from_error(&exchange->problem, &err);
}

static void begin(struct exchange *exchange)
{
    const struct hook *hook = hook_of(exchange->route);
    if (!hook->secret(exchange->resources->config))
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "this hook is off until %s_webhook_secret is set", hook->name);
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
    if (hook_take(hook_of(exchange->route), call, &err)) {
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
    const char *forgery = hook_of(exchange->route)->find_forgery(&call);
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

/* In the order of `hooks`. */
const struct route *const hook_routes[] = {
    &(const struct route){"POST", "/hooks/mlflow", begin, receive, respond, end},
    &(const struct route){"POST", "/hooks/huggingface", begin, receive, respond, end},
    &(const struct route){"POST", "/hooks/s3", begin, receive, respond, end},
    NULL,
};
