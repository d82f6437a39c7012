#include "server/sources/digest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <gnutls/crypto.h>

#include "server/base/hex.h"
#include "server/base/json_print.h"

#define SHA256_BYTES 32

static enum status cannot_hash(struct error *err)
{
    return error_set(err, STATUS_INTERNAL, "cannot compute SHA-256");
}

static enum status feed(const struct job *job, int fd, gnutls_hash_hd_t state, uint64_t *size_bytes,
                        struct error *err)
{
    char block[64 << 10];
    while (!atomic_load(&job->cancel)) {
        ssize_t size = pread(fd, block, sizeof block, (off_t)*size_bytes);
        if (size <= 0)
            return size ? error_from_errno(err, "read a download") : STATUS_OK;
        if (gnutls_hash(state, block, (size_t)size) < 0)
            return cannot_hash(err);
        *size_bytes += (uint64_t)size;
    }
    return error_set(err, STATUS_CANCELLED, "the job was cancelled");
}

enum status digest_file(const struct job *job, int fd, struct digest *digest, struct error *err)
{
    *digest = (struct digest){0};
    gnutls_hash_hd_t state;
    if (gnutls_hash_init(&state, GNUTLS_DIG_SHA256) < 0)
        return cannot_hash(err);
    enum status status = feed(job, fd, state, &digest->size_bytes, err);
    unsigned char hash[SHA256_BYTES];
    gnutls_hash_deinit(state, hash);
    hex_spell(hash, sizeof hash, digest->hex);
    return status;
}

enum status digest_json(json_t *value, struct digest *digest, struct error *err)
{
    char *text = json_text(value, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(value);
    if (!text)
        return error_no_memory(err);
    unsigned char hash[SHA256_BYTES];
    digest->size_bytes = strlen(text);
    int result = gnutls_hash_fast(GNUTLS_DIG_SHA256, text, digest->size_bytes, hash);
    free(text);
    if (result < 0)
        return cannot_hash(err);
    hex_spell(hash, sizeof hash, digest->hex);
    return STATUS_OK;
}
