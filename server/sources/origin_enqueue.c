/* Stores the job that a registry's event calls for. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <gnutls/crypto.h>

#include "server/base/hex.h"
#include "server/sources/origin.h"

/* No Idempotency-Key has a tab, so no client can take a hook's key. */
#define KEY_PREFIX "hook\t"
#define DIGEST_BYTES 32

struct stored_key {
    char text[sizeof KEY_PREFIX + (size_t)2 * DIGEST_BYTES];
};

static enum status shorten_key(const char *key, struct stored_key *stored, struct error *err)
{
    unsigned char digest[DIGEST_BYTES];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, key, strlen(key), digest) < 0)
        return error_set(err, STATUS_INTERNAL, "cannot compute SHA-256");
    hex_spell(digest, sizeof digest, stpcpy(stored->text, KEY_PREFIX));
    return STATUS_OK;
}

static enum status add(const struct config *config, struct store *store,
                       const struct store_submission *submission, struct record *stored,
                       struct error *err)
{
    struct store_totals totals;
    if (store->ops->find_key(store, submission->key, stored, err))
        return err->status;
    if (record_exists(stored))
        return STATUS_OK;
    if (store->ops->totals(store, &totals, err))
        return err->status;
    if (totals.jobs[STATE_QUEUED] >= config->max_queued_jobs)
        return error_set(err, STATUS_UNREACHABLE,
                         "the queue has reached max_queued_jobs, which is %" PRIu64,
                         config->max_queued_jobs);
    return store->ops->add(store, submission, stored, err);
}

enum status origin_enqueue(const struct config *config, struct store *store,
                           const struct origin_job *job, struct origin_receipt *receipt,
                           struct error *err)
{
    struct record record = {
        .created_ms = record_now_ms(), .options = job->options, .origin = job->origin};
    snprintf(record.source, sizeof record.source, "%s", job->source);
    snprintf(record.name, sizeof record.name, "%s", job->name);
    struct stored_key key;
    struct store_submission submission = {.record = &record, .key = key.text};
    struct record stored = {0};
    if (hex_random(RECORD_ID_LENGTH / 2, record.id, err) || shorten_key(job->key, &key, err) ||
        add(config, store, &submission, &stored, err))
        return err->status;
    memcpy(receipt->id, stored.id, sizeof receipt->id);
    receipt->is_new = strcmp(stored.id, record.id) == 0;
    record_fini(&stored);
    return STATUS_OK;
}
