/* What the nodes ahead of a product tell of its input's channels. */
#ifndef OPTIMIZER_PASSES_PRECISION_QUANTIZE_UPSTREAM_H
#define OPTIMIZER_PASSES_PRECISION_QUANTIZE_UPSTREAM_H

#include "optimizer/ir/graph.h"

/* Whether each row of its result is a row of its first input. */
bool moves_rows(const struct node *node);

/* Whether it is readable, and has one float for each channel. */
bool is_constant_vector(const struct value *value, uint64_t channels);

/* The inputs by which a node scales each channel, and then shifts it. Either may be NULL. */
struct affine {
    struct use *gain, *shift;
};

struct affine affine_of(const struct node *node, uint64_t channels);
bool affine_is_constant(struct affine affine, uint64_t channels);

/* Raises `sizes` to each channel's likely magnitude, if a norm makes the value. */
void guess_magnitudes(struct model *model, const struct value *x, uint64_t channels, float *sizes);

/* How far below zero the activation that makes the value goes. Negative if there is none. */
double dip_below_zero(const struct value *x);

#endif
