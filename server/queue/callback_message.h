/* The Standard Webhooks message that tells of a job's end. */
#ifndef SERVER_QUEUE_CALLBACK_MESSAGE_H
#define SERVER_QUEUE_CALLBACK_MESSAGE_H

#include "server/net/client.h"
#include "server/store/record.h"

#define CALLBACK_LIMIT_MS 15000
#define CALLBACK_SIGNATURE_SIZE (sizeof "v1," + 44)

struct callback_key {
    unsigned char bytes[64];
    size_t size;
};

MUST_CHECK enum status callback_key_parse(const char *secret, struct callback_key *key,
                                          struct error *err);

MUST_CHECK enum status callback_sign(const struct callback_key *key, const char *id,
                                     int64_t timestamp_s, const char *body,
                                     char signature[CALLBACK_SIGNATURE_SIZE], struct error *err);

/* One try. The response needs net_response_fini in any case. */
MUST_CHECK enum status callback_send(const struct config *config, const struct callback_key *key,
                                     const struct record *record, const atomic_bool *cancel,
                                     struct net_response *response, struct error *err);

#endif
