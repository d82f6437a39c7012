/* The loops over weights. Each has a portable, an AVX2 and a NEON form, which give the same bits.
 */
#ifndef OPTIMIZER_WEIGHTS_KERNELS_H
#define OPTIMIZER_WEIGHTS_KERNELS_H

#include "optimizer/weights/span.h"
#include "optimizer/weights/transform.h"

struct kernels {
    const char *name;

    /*
     * Raises each number to at least `floor`, then rounds it to float16: to nearest, ties to even.
     * A NaN keeps its sign and the top of its payload, and becomes quiet.
     */
    void (*halve)(const float *from, uint8_t *to, size_t count, float floor);

    /* Multiplies in float64, and rounds back. */
    void (*scale)(float *numbers, size_t count, double factor);

    void (*widen)(struct span *span, const float *numbers, size_t count);

    /* `rows` and `columns` are those of `from`. */
    void (*transpose)(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                      size_t columns, size_t element_bytes);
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
