#include "server/sources/hook.h"

#include <string.h>

#include <gnutls/crypto.h>

#include "server/base/json_parse.h"
#include "server/base/text.h"
#include "server/monitor/log.h"

enum status hook_enqueue(struct hook_call *call, const struct origin_job *job, struct error *err)
{
    struct origin_receipt receipt;
    if (origin_enqueue(call->config, call->store, job, &receipt, err))
        return err->status;
    return json_array_append_new(call->jobs, json_string(receipt.id)) ? error_no_memory(err)
                                                                      : STATUS_OK;
}

enum status hook_ignore(struct hook_call *call, const char *reason, struct error *err)
{
    /* A registry shows nobody the answer. */
    log_event(LOG_LEVEL_INFO, "event_ignored", json_pack("{so}", "detail", text_to_json(reason)));
    return json_array_append_new(call->ignored, text_to_json(reason)) ? error_no_memory(err)
                                                                      : STATUS_OK;
}

enum status hook_take(const struct hook *hook, struct hook_call *call, struct error *err)
{
    json_error_t cause;
    json_t *event;
    if (json_parse(call->body, call->size, 0, &event, &cause, err))
        return err->status;
    enum status status =
        json_is_object(event)
            ? hook->take(call, event, err)
            : error_set(err, STATUS_INVALID_REQUEST, "the event is not a JSON object%s%s",
                        event ? "" : ": ", event ? "" : cause.text);
    json_decref(event);
    return status;
}

bool hook_secret_matches(const char *given, const char *secret)
{
    /* Digests have one length, so not even the secret's shows. */
    unsigned char left[32];
    unsigned char right[32];
    return given && gnutls_hash_fast(GNUTLS_DIG_SHA256, given, strlen(given), left) == 0 &&
           gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, strlen(secret), right) == 0 &&
           gnutls_memcmp(left, right, sizeof left) == 0;
}
