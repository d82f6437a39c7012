/*
 * What the precision passes want to know of a model's values on real inputs.
 *
 * The core runs no model, so it runs twice. A request that `probes` stops before those passes, and
 * its report lists their questions. The caller runs that result and writes the answers to a file,
 * which a second request with the same options takes as its `statistics`. With a plan, the second
 * may have fewer passes that quantize, and other precisions, but 4 bits only where the first had.
 */
#ifndef OPTIMIZER_API_PROBES_H
#define OPTIMIZER_API_PROBES_H

#include <stddef.h>
#include <stdint.h>

/*
 * An answer is float32 numbers. The first is 1, or 0 if the values were never seen or the rest
 * could not be computed. A channel is a place on the last axis, and a token is a row along it.
 */
enum probe_kind {
    /* Then the least and the greatest of all elements and zero, padding included, NaN left out. */
    PROBE_RANGE,
    /* Then a range around zero in which 256 equal steps lose least of the real tokens' elements. */
    PROBE_CLIP,
    /*
     * Then three numbers for each channel, a kind at a time, over real tokens: the least and the
     * greatest of its elements and zero, and their mean square once each token has length 1.
     */
    PROBE_CHANNELS,
    /*
     * Then, row by row, the upper triangular U for which U'U is the inverse of H + diag(H) / 10.
     * H holds the mean products of every two channels, over real tokens that are given length 1.
     * On its diagonal, a channel that is not silent also gets four tokens' worth of the median.
     */
    PROBE_MOMENTS,
    PROBE_KIND_COUNT
};

struct probe {
    enum probe_kind kind;
    uint32_t key; /* With the kind, it names the question in both runs. */
    /*
     * Float outputs of Identity nodes that are there for this alone, and may be in subgraphs. No
     * other value in the model has such a name. The answer is about all of them together.
     */
    const char *const *values;
    size_t value_count;
    int64_t channels; /* 0 for the first two kinds. */
    uint64_t offset;  /* Of the answer in the file, in bytes. */
};

struct probes {
    const struct probe *items;
    size_t count;
    uint64_t size_bytes; /* Of the file. */
};

struct answers {
    int fd;
    struct probes probes; /* Their `values` are not read. */
};

#endif
