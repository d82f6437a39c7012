#include "server/queue/fingerprint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_print.h"

/* Fingerprints are stored, so a change to any of this turns a retry across an upgrade away. */
#define BLOCK_SIZE_BYTES ((size_t)64 << 10)
#define ODD_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* One to one in each argument, so a single changed word always shows. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * ODD_MULTIPLIER;
    return hash ^ (hash >> 29);
}

static uint64_t mix_bytes(uint64_t hash, const char *bytes, size_t size)
{
    size_t at = 0;
    for (uint64_t word; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = mix(hash, word);
    }
    for (; at < size; at++)
        hash = mix(hash, (unsigned char)bytes[at]);
    return mix(hash, size);
}

static enum status hash_input(const struct store_input *input, uint64_t *hash, struct error *err)
{
    char block[BLOCK_SIZE_BYTES];
    *hash = mix_bytes(1, input->name, strlen(input->name));
    for (off_t offset = 0;;) {
        ssize_t size = pread(input->fd, block, sizeof block, offset);
        if (size == 0)
            return STATUS_OK;
        if (size < 0 && errno != EINTR)
            return error_from_errno(err, "read the upload");
        if (size > 0) {
            *hash = mix_bytes(*hash, block, (size_t)size);
            offset += size;
        }
    }
}

static uint64_t hash_url(uint64_t seed, const json_t *url)
{
    return json_is_string(url) ? mix_bytes(seed, json_string_value(url), json_string_length(url))
                               : 0;
}

enum status fingerprint_take(const struct store_submission *submission, int64_t *fingerprint,
                             struct error *err)
{
    char *options = json_text(submission->record->options, JSON_COMPACT | JSON_SORT_KEYS);
    if (!options)
        return error_no_memory(err);
    uint64_t sum = mix_bytes(1, options, strlen(options));
    free(options);
    sum += hash_url(2, json_object_get(submission->record->origin, "private"));
    sum += hash_url(3, submission->record->callback_url);
    for (size_t i = 0; i < submission->input_count; i++) {
        uint64_t hash;
        if (hash_input(&submission->inputs[i], &hash, err))
            return err->status;
        sum += hash;
    }
    *fingerprint = (int64_t)(sum >> 1);
    return STATUS_OK;
}
