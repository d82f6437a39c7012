#include "server/sources/mlflow/refusal.h"

#include <string.h>

#include "server/base/json_read.h"
#include "server/net/reason.h"

#define KEPT_END_BYTES 100

/* Its API has a `message`. Its checks of the host and the login answer in plain text. */
static const char *words_of(const struct net_response *response, const json_t *json)
{
    const char *type = net_header(response, "content-type");
    bool is_text = !json && response->body && !strncmp(type, "text/plain", strlen("text/plain"));
    return is_text ? response->body : text_in(json, "message");
}

/* A long URL gives up its middle, as the status comes after it. */
static void make_room(size_t size, struct error *err)
{
    struct error cause = *err;
    size_t length = strlen(cause.message);
    if (length + size > sizeof cause.message && length > sizeof "..." + (size_t)2 * KEPT_END_BYTES)
        error_set(err, cause.status, "%.*s...%s", KEPT_END_BYTES, cause.message,
                  cause.message + length - KEPT_END_BYTES);
}

void mlflow_quote_refusal(const struct config *config, const char *authorization,
                          const struct net_response *response, const json_t *json,
                          struct error *err)
{
    const char *words = response->http_status >= 400 ? words_of(response, json) : "";
    const char *sent = authorization ? strrchr(authorization, ' ') + 1 : NULL;
    const char *const secrets[] = {config->mlflow_token, config->mlflow_password, sent};
    make_room(sizeof ": " + strlen(words), err);
    reason_add(err, "", words, secrets, COUNT_OF(secrets));
}
