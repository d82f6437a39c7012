#include "server/sources/mlflow/hook.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <gnutls/crypto.h>

#include "server/base/number.h"
#include "server/sources/mlflow/job.h"

#define CLOCK_DIFFERENCE_MAX_S 300

static const char *secret(const struct config *config)
{
    return config->mlflow_webhook_secret;
}

/* The key is the secret as typed, unlike that of Standard Webhooks. */
static bool is_signed(const struct hook_call *call, const char *id, const char *timestamp,
                      const char *signature)
{
    const char *key = secret(call->config);
    gnutls_hmac_hd_t hmac;
    if (gnutls_hmac_init(&hmac, GNUTLS_MAC_SHA256, key, strlen(key)))
        return false;
    bool is_whole = !gnutls_hmac(hmac, id, strlen(id)) && !gnutls_hmac(hmac, ".", 1) &&
                    !gnutls_hmac(hmac, timestamp, strlen(timestamp)) &&
                    !gnutls_hmac(hmac, ".", 1) && !gnutls_hmac(hmac, call->body, call->size);
    unsigned char digest[32];
    gnutls_hmac_deinit(hmac, digest);
    gnutls_datum_t encoded;
    if (!is_whole || gnutls_base64_encode2(&(gnutls_datum_t){digest, sizeof digest}, &encoded) < 0)
        return false;
    char expected[64];
    snprintf(expected, sizeof expected, "v1,%.*s", (int)encoded.size, encoded.data);
    gnutls_free(encoded.data);
    return hook_secret_matches(signature, expected);
}

static const char *find_forgery(const struct hook_call *call)
{
    const char *id = call->header(call, "X-MLflow-Delivery-Id");
    const char *timestamp = call->header(call, "X-MLflow-Timestamp");
    const char *signature = call->header(call, "X-MLflow-Signature");
    if (!id || !timestamp || !signature)
        return "a delivery needs X-MLflow-Delivery-Id, X-MLflow-Timestamp and X-MLflow-Signature; "
               "give the webhook a secret";
    if (!is_signed(call, id, timestamp, signature))
        return "X-MLflow-Signature was not made with mlflow_webhook_secret";
    unsigned sent_s;
    if (!number_parse(timestamp, 0, UINT32_MAX, &sent_s) ||
        llabs(record_now_ms() / 1000 - sent_s) > CLOCK_DIFFERENCE_MAX_S)
        return "X-MLflow-Timestamp is not within five minutes of this machine's clock";
    return NULL;
}

/* Such as 2025-01-02T03:04:05.678901+00:00. It gives 0 for anything else. */
static int64_t parse_time_ms(const char *text)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return 0;
    int64_t time_ms = (int64_t)timegm(&parts) * 1000;
    if (*rest == '.') {
        for (int worth_ms = 100; *++rest >= '0' && *rest <= '9'; worth_ms /= 10)
            time_ms += (*rest - '0') * worth_ms;
    }
    struct tm zone = {0};
    return strptime(rest, "%z", &zone) ? time_ms - zone.tm_gmtoff * 1000 : time_ms;
}

static enum status enqueue(struct hook_call *call, const struct mlflow_sighting *sighting,
                           struct error *err)
{
    struct record record;
    enum status status = mlflow_enqueue(call->config, call->store, sighting, &record, err);
    if (!status && json_array_append_new(call->jobs, json_string(record.id)))
        status = error_no_memory(err);
    record_fini(&record);
    return status;
}

static enum status take(struct hook_call *call, const json_t *event, struct error *err)
{
    const char *entity = mlflow_text(event, "entity");
    const char *action = mlflow_text(event, "action");
    if (!*entity || !*action)
        return error_set(err, STATUS_INVALID_REQUEST, "the event needs an entity and an action");
    if (strcmp(entity, "model_version") != 0 || strcmp(action, "created") != 0)
        return hook_ignore(call, "the event is not model_version.created", err);

    struct mlflow_sighting sighting = {.name = mlflow_text(event, "data.name"),
                                       .number = mlflow_text(event, "data.version"),
                                       .time_ms = parse_time_ms(mlflow_text(event, "timestamp")),
                                       .is_event = true};
    unsigned number;
    if (!*sighting.name || !number_parse(sighting.number, 1, UINT32_MAX, &number) ||
        sighting.time_ms <= 0)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the event needs a timestamp, data.name and a number in data.version");
    /* The sample has no mark, but no real version has this source. */
    if (strcmp(sighting.name, "example_model") == 0 &&
        strcmp(mlflow_text(event, "data.source"), "models:/123") == 0)
        return hook_ignore(call, "this is MLflow's test delivery", err);
    if (json_object_get(mlflow_member(event, "data.tags"), MLFLOW_TAG_SOURCE_ID))
        return hook_ignore(call, "onnxfuse made this version", err);
    const char *workspace = mlflow_text(event, "workspace");
    if (*workspace && strcmp(workspace, "default") != 0)
        return hook_ignore(call, "the version is not in the default workspace", err);
    sighting.rule = hook_rules_find(call->config, source_mlflow.name, sighting.name);
    if (!sighting.rule)
        return hook_ignore(call, "no rule matches the model's name", err);
    return enqueue(call, &sighting, err);
}

const struct hook mlflow_hook = {.secret = secret, .find_forgery = find_forgery, .take = take};
