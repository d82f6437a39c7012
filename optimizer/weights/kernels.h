/* The loops over weights. Each has a portable, an AVX2 and a NEON form, which give the same bits.
 */
#ifndef OPTIMIZER_WEIGHTS_KERNELS_H
#define OPTIMIZER_WEIGHTS_KERNELS_H

#include "optimizer/weights/span.h"
#include "optimizer/weights/transform.h"

/* A smaller peak counts as this, so that dividing by it is safe. */
#define LEAST_PEAK 1e-30F

/* Adding it leaves no bits for a fraction, and the whole number in the lowest ones. */
#define ROUNDER 0x1.8p23F

#define BLOCK_MAX 64

struct panel {
    float *numbers;
    size_t stride, rows, columns;
};

/* The whole numbers that stand for a block's numbers, and the scales to try for them. */
struct levels {
    float least, greatest;
    float first_reach, reach_step; /* Where the block's extreme goes before it is clamped. */
    unsigned turns;
    uint32_t zero; /* The code of level 0. */
};

struct kernels {
    const char *name;

    /*
     * Raises each number to at least `floor`, then rounds it to float16: to nearest, ties to even.
     * A NaN keeps its sign and the top of its payload, and becomes quiet.
     */
    void (*halve)(const float *from, uint8_t *to, size_t count, float floor);

    /* The way back, which is exact. A NaN becomes quiet. */
    void (*unhalve)(const uint8_t *from, uint8_t *to, size_t count);

    /* Multiplies in float64, and rounds back. */
    void (*scale)(float *numbers, size_t count, double factor);

    void (*widen)(struct span *span, const float *numbers, size_t count);

    /* `rows` and `columns` are those of `from`. */
    void (*transpose)(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                      size_t columns, size_t element_bytes);

    /*
     * These two give magnitudes as the bits of floats. The first raises each column's peak to those
     * of two rows, each times its factor, and of their sum. The second's `pairs` adds the sums of
     * numbers 2k and 2k + 1.
     */
    void (*pair_peaks)(const float *first, const float *second, const float *factors, size_t count,
                       uint32_t *peaks);
    uint32_t (*row_peak)(const float *row, const float *factors, size_t count, bool pairs);

    /* Each number times `factor` and its own factor: rounded to an int8 that it fits, or as it is.
     */
    void (*round_bytes)(const float *row, float factor, const float *factors, size_t count,
                        uint8_t *to);
    void (*weigh)(float *row, float factor, const float *factors, size_t count);

    /* For each column, the scale with the least squared error, in which row i counts importance[i].
     */
    void (*search)(const struct panel *panel, const float *importance, const struct levels *levels,
                   float *scales);

    /* The codes of a column's 4 or 8 rows share one word, the first in its lowest bits. */
    void (*pack)(const struct panel *panel, const float *scales, const struct levels *levels,
                 uint32_t *to);

    /* Takes each of the panel's rows, times its factor, off `row`. */
    void (*subtract)(const struct panel *panel, const float *factors, float *row);
};

extern const struct kernels portable_kernels;

/* The fastest that this processor runs. */
const struct kernels *best_kernels(void);

/* For the vector forms: what is left of a transposition after its whole square blocks. */
void transpose_rim(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                   size_t columns, size_t element_bytes, size_t block);

/*
 * For the vector forms, which compare bits: as a signed integer the greatest float has the greatest
 * bits, and as an unsigned one the least has. `extremes` stand for the first `seen` numbers, unless
 * an infinity or a NaN got in the way.
 */
void widen_by_extremes(struct span *span, const float *numbers, size_t count, size_t seen,
                       const float *extremes, size_t extreme_count);

#endif
