/* Tells a repeated request from another one that reuses its idempotency key by mistake. */
#ifndef SERVER_QUEUE_FINGERPRINT_H
#define SERVER_QUEUE_FINGERPRINT_H

#include "server/job/job.h"
#include "server/store/store.h"

/*
 * Covers the options and each input's name and content, in any order of the inputs. It is quick,
 * not cryptographic: forging a match only gets a client a job that it may read anyway.
 */
struct fingerprint {
    int64_t stored;   /* What a record keeps. */
    uint64_t sources; /* Of the files and the URLs alone. */
};

MUST_CHECK enum status fingerprint_take(const struct store_submission *submission,
                                        const struct job *job, struct fingerprint *fingerprint,
                                        struct error *err);

/*
 * Whether `earlier` was asked for the same. Passes are the same if they are the same set, or if
 * they are asked for in the same words, whatever `default` and the presets stood for at that time.
 */
MUST_CHECK enum status fingerprint_matches(const struct fingerprint *fingerprint,
                                           const struct job *job, const struct record *earlier,
                                           bool *matches, struct error *err);

#endif
