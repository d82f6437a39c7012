#include "server/queue/fingerprint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_print.h"
#include "server/options/presets.h"
#include "server/options/stored.h"

/* Fingerprints are stored, so a change to any of this turns a retry across an upgrade away. */
#define BLOCK_SIZE_BYTES ((size_t)64 << 10)
#define ODD_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* The low bits are for the words of `passes`, and the others for the rest. 0.1.0 had no words. */
#define HAS_WORDS (UINT64_C(1) << 63)
#define WORDS_BITS ((UINT64_C(1) << 24) - 1)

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

static enum status hash_json(const json_t *json, uint64_t *hash, struct error *err)
{
    char *text = json_text(json, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return error_no_memory(err);
    *hash = mix_bytes(1, text, strlen(text));
    free(text);
    return STATUS_OK;
}

static enum status hash_with_passes(const struct job *job, uint64_t passes, uint64_t *hash,
                                    struct error *err)
{
    struct options options = job->options;
    options.passes = passes;
    json_t *json = options_to_json(&options);
    enum status status = hash_json(json, hash, err);
    json_decref(json);
    return status;
}

enum status fingerprint_take(const struct store_submission *submission, const struct job *job,
                             struct fingerprint *fingerprint, struct error *err)
{
    uint64_t sources = hash_url(2, json_object_get(submission->record->origin, "private")) +
                       hash_url(3, submission->record->callback_url);
    for (size_t i = 0; i < submission->input_count; i++) {
        uint64_t hash;
        if (hash_input(&submission->inputs[i], &hash, err))
            return err->status;
        sources += hash;
    }
    uint64_t options = 0;
    uint64_t words = 0;
    if (hash_with_passes(job, 0, &options, err) ||
        (job->pass_words && hash_json(job->pass_words, &words, err)))
        return err->status;
    fingerprint->sources = sources;
    fingerprint->stored =
        (int64_t)(HAS_WORDS | ((sources + options) & ~WORDS_BITS) | (words & WORDS_BITS));
    return STATUS_OK;
}

static uint64_t passes_in(const char *const *names)
{
    uint64_t passes = 0;
    for (; *names; names++)
        passes |= PASS_BIT(pass_index(*names));
    return passes;
}

#define PASSES_IN(...) passes_in((const char *const[]){__VA_ARGS__, NULL})

/* What `default` stood for while fingerprints had no words. It is history, and never changes. */
static uint64_t wordless_defaults(enum target target)
{
    uint64_t passes = PASSES_IN("inline_functions", "cleanup", "constant_fold", "shape_fold",
                                "merge_chains", "layer_norm", "rms_norm", "gelu", "fast_gelu",
                                "rotary_embedding", "attention", "conv_fold", "gemm", "transpose");
    if (target != TARGET_ONNX)
        passes |= PASSES_IN("quick_gelu", "bias_skip_layer_norm", "bias_gelu");
    if (target == TARGET_CUDA || target == TARGET_ROCM)
        passes |= PASSES_IN("embed_layer_norm", "skip_layer_norm");
    if (target == TARGET_CUDA)
        passes |= PASSES_IN("group_norm", "skip_group_norm", "bias_split_gelu", "nhwc_conv",
                            "insert_transpose");
    return target == TARGET_ROCM ? passes | PASSES_IN("gemm_fast_gelu") : passes;
}

/* Such a fingerprint covers the set of passes, so the request's is taken back to that time. */
static enum status matches_wordless(const struct fingerprint *fingerprint, const struct job *job,
                                    int64_t earlier, bool *matches, struct error *err)
{
    enum target target = job->options.target;
    uint64_t gained = pass_defaults(target) & ~wordless_defaults(target);
    uint64_t passes = job->options.passes & ~(gained & ~passes_named_in(job->pass_words));
    uint64_t options = 0;
    if (hash_with_passes(job, passes, &options, err))
        return err->status;
    *matches = (int64_t)((fingerprint->sources + options) >> 1) == earlier;
    return STATUS_OK;
}

enum status fingerprint_matches(const struct fingerprint *fingerprint, const struct job *job,
                                const struct record *earlier, bool *matches, struct error *err)
{
    if (!((uint64_t)earlier->fingerprint & HAS_WORDS))
        return matches_wordless(fingerprint, job, earlier->fingerprint, matches, err);
    json_t *passes = passes_to_json(job->options.passes);
    if (!passes)
        return error_no_memory(err);
    uint64_t differing = (uint64_t)fingerprint->stored ^ (uint64_t)earlier->fingerprint;
    *matches = !differing || (!(differing & ~WORDS_BITS) &&
                              json_equal(passes, json_object_get(earlier->options, "passes")));
    json_decref(passes);
    return STATUS_OK;
}
