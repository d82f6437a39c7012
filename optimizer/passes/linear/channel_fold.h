/* f(x, w, b) * k + s is f(x, w * k, b * k + s), where k and s hold one number per channel. */
#ifndef OPTIMIZER_PASSES_LINEAR_CHANNEL_FOLD_H
#define OPTIMIZER_PASSES_LINEAR_CHANNEL_FOLD_H

#include "optimizer/rewrite/rule.h"
#include "optimizer/weights/channels.h"

/* Bounds the vectors that are loaded. */
#define MAX_CHANNELS 65536

/* A convolution or a product with a weight. */
struct layer {
    struct value *weight, *bias; /* The bias may be NULL. */
    double bias_factor;
    struct channel_layout layout;
    int rank, axis; /* Of its result, and of the channels there, from the end. */
    int bias_rank;  /* The highest that the bias may have. */
};

/* The match's root is a BatchNormalization of the layer, or arithmetic with the operand `k`. */
bool fold_check(const struct match *m, const struct layer *layer, struct reason *why);

/* Gives the layer its new weight, and a new bias unless that is all zeros. */
void fold_build(struct builder *b, const struct match *m, struct layer *layer);

/* A residual is no near miss, nor is a number in an activation such as x * clip(x + 3). */
bool fold_is_near(const struct match *m, const struct value *result);

#endif
