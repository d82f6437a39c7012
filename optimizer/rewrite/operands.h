/* Questions about operands that several fusions ask. */
#ifndef OPTIMIZER_REWRITE_OPERANDS_H
#define OPTIMIZER_REWRITE_OPERANDS_H

#include "optimizer/rewrite/builder.h"

/* Whether `vector` has x's last `count` dims, after any leading 1s, and no higher rank than x. */
bool spans_last_axes(const struct value *vector, const struct value *x, int count);

/* Such a vector without its leading 1s. NULL gives NULL. */
struct value *build_last_axes(struct builder *b, struct value *vector, int count);

/* A bias of zeros for a norm with this scale. */
struct value *build_zeros_like(struct builder *b, struct value *scale);

/* Whether adding it looks like adding a bias, so that it is a near miss if it cannot be fused. */
bool looks_like_bias(const struct value *addend);

/* Declines unless `bias` holds one number for each element of x's last axis. */
bool check_bias(const struct value *bias, const struct value *x, struct reason *why);

/* A Shape node is no use of a value, since it can be rebuilt from dims that others have too. */
bool is_shape_use(const struct use *use);

/* Whether a DequantizeLinear makes it. */
bool is_dequantized(const struct value *value);

/* Whether a Gelu, FastGelu or BiasGelu computes the tanh form. */
bool gelu_is_tanh(const struct node *node);

/* Declines unless the target has a node for the tanh form of x's GELU. */
bool check_tanh_gelu(const struct context *context, const struct value *x, enum dtype dtype,
                     struct reason *why);
struct value *build_tanh_gelu(struct builder *b, struct value *x);

/* Declines unless a node that also computes `sum` can take the norm's axis and parameters. */
bool check_norm_of_sum(const struct node *norm, const struct value *sum, struct reason *why);

/* It must be written out, since the fused operators have another default. */
float norm_epsilon(const struct node *norm);

/* Whether the shapes are equal, or would be if axes of one name were. */
bool has_like_shape(const struct value *a, const struct value *b);

/*
 * Two operands from different inputs may have a length of 1 where the other has not. This repeats x
 * along such axes, apart from `kept_axes`, where it is not known to have the dims of `result`.
 */
struct value *build_repeated(struct builder *b, struct value *x, struct value *other,
                             const struct value *result, unsigned kept_axes);

#endif
