/* Turning float32 weights into float16, in bulk. */
#ifndef OPTIMIZER_IR_HALF_H
#define OPTIMIZER_IR_HALF_H

#include "optimizer/ir/blob.h"

#define LARGEST_HALF 65504.0F
#define SMALLEST_NORMAL_HALF 0x1p-14F

/*
 * Raises each number to at least `floor`, then rounds it to nearest, ties to even. A NaN keeps its
 * sign and the top of its payload, and becomes quiet. The first uses F16C where the processor has
 * it; both give the same bits.
 */
void halves_from_floats(const float *from, uint16_t *to, size_t count, float floor);
void halves_from_floats_portably(const float *from, uint16_t *to, size_t count, float floor);

/* A recipe that does so to a blob of float32. */
struct blob blob_halved(struct arena *arena, struct blob floats, float floor);

struct span {
    float least, greatest; /* Of zero and the finite numbers. */
    bool has_minus_infinity;
};

/* Reads a blob of float32 once, through a small buffer. */
struct span blob_span(struct trap *trap, const struct blob *floats);

#endif
