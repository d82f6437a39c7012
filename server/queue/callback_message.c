#include "server/queue/callback_message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include "server/base/json_print.h"
#include "server/store/record_json.h"

#define SECRET_PREFIX "whsec_"
#define KEY_MIN_BYTES 24

enum status callback_key_parse(const char *secret, struct callback_key *key, struct error *err)
{
    gnutls_datum_t decoded = {0};
    size_t skipped = strlen(SECRET_PREFIX);
    bool is_valid = strncmp(secret, SECRET_PREFIX, skipped) == 0 &&
                    !gnutls_base64_decode2(&(gnutls_datum_t){(unsigned char *)secret + skipped,
                                                             (unsigned)(strlen(secret) - skipped)},
                                           &decoded) &&
                    decoded.size >= KEY_MIN_BYTES && decoded.size <= sizeof key->bytes;
    if (is_valid) {
        memcpy(key->bytes, decoded.data, decoded.size);
        key->size = decoded.size;
    }
    gnutls_free(decoded.data);
    if (is_valid)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "callback_secret must be whsec_ and the base64 of 24 to 64 bytes; make one: "
                     "echo whsec_$(head -c 32 /dev/urandom | base64)");
}

enum status callback_sign(const struct callback_key *key, const char *id, int64_t timestamp_s,
                          const char *body, char signature[CALLBACK_SIGNATURE_SIZE],
                          struct error *err)
{
    char *message;
    int size = asprintf(&message, "%s.%" PRId64 ".%s", id, timestamp_s, body);
    if (size < 0)
        return error_no_memory(err);
    unsigned char mac[32];
    gnutls_datum_t encoded;
    bool is_signed =
        !gnutls_hmac_fast(GNUTLS_MAC_SHA256, key->bytes, key->size, message, (size_t)size, mac) &&
        !gnutls_base64_encode2(&(gnutls_datum_t){mac, sizeof mac}, &encoded);
    free(message);
    if (!is_signed)
        return error_set(err, STATUS_INTERNAL, "cannot sign the callback");
    snprintf(signature, CALLBACK_SIGNATURE_SIZE, "v1,%.*s", (int)encoded.size, encoded.data);
    gnutls_free(encoded.data);
    return STATUS_OK;
}

static char *body_of(const struct record *record)
{
    json_t *job = record_to_json(record);
    json_t *event = json_pack("{ss+ sO so}", "type", "job.", state_name(record->state), "timestamp",
                              json_object_get(job, "finished_at"), "data", job);
    char *body = event ? json_text(event, JSON_COMPACT) : NULL;
    json_decref(event);
    return body;
}

static enum status post(struct net_request request, const struct callback_key *key,
                        const char *job_id, struct net_response *response, struct error *err)
{
    char id[sizeof "job_" + RECORD_ID_LENGTH], signature[CALLBACK_SIGNATURE_SIZE], lines[3][80];
    int64_t now_s = record_now_ms() / 1000;
    snprintf(id, sizeof id, "job_%s", job_id);
    if (callback_sign(key, id, now_s, request.bytes, signature, err))
        return err->status;
    snprintf(lines[0], sizeof lines[0], "webhook-id: %s", id);
    snprintf(lines[1], sizeof lines[1], "webhook-timestamp: %" PRId64, now_s);
    snprintf(lines[2], sizeof lines[2], "webhook-signature: %s", signature);
    request.headers =
        (const char *const[]){"Content-Type: application/json", lines[0], lines[1], lines[2], NULL};
    return net_call(&request, response, err);
}

enum status callback_send(const struct config *config, const struct callback_key *key,
                          const struct record *record, const atomic_bool *cancel,
                          struct net_response *response, struct error *err)
{
    *response = (struct net_response){0};
    char *body = body_of(record);
    if (!body)
        return error_no_memory(err);
    struct net_request request = {.config = config,
                                  .cancel = cancel,
                                  .method = "POST",
                                  .url = json_string_value(record->callback_url),
                                  .bytes = body,
                                  .size = strlen(body),
                                  .is_single = true,
                                  .limit_ms = CALLBACK_LIMIT_MS};
    enum status status = post(request, key, record->id, response, err);
    free(body);
    return status;
}
