/* Tells a repeated request from another one that reuses its idempotency key by mistake. */
#ifndef SERVER_QUEUE_FINGERPRINT_H
#define SERVER_QUEUE_FINGERPRINT_H

#include "server/store/store.h"

/*
 * Covers the options and each input's name and content, in any order of the inputs. It is quick,
 * not cryptographic: forging a match only gets a client a job that it may read anyway.
 */
MUST_CHECK enum status fingerprint_take(const struct store_submission *submission,
                                        int64_t *fingerprint, struct error *err);

#endif
