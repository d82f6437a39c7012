/* Puts a value's axes in another order, with as little data movement as its producer allows. */
#ifndef OPTIMIZER_PASSES_LAYOUT_PERMUTE_H
#define OPTIMIZER_PASSES_LAYOUT_PERMUTE_H

#include "optimizer/rewrite/builder.h"

/* New axis i is old axis axes[i]. */
struct permutation {
    int rank; /* -1 for none. */
    int64_t axes[MAX_RANK];
};

#define TO_CHANNELS_LAST ((struct permutation){4, {0, 2, 3, 1}})
#define TO_CHANNELS_FIRST ((struct permutation){4, {0, 3, 1, 2}})

/* None unless the node, which may be NULL, is a valid Transpose of a known rank. */
struct permutation permutation_of(const struct node *node);
struct permutation permutation_identity(int rank);
struct permutation permutation_inverse(struct permutation order);
bool permutation_equal(struct permutation a, struct permutation b);

/* Whether the axes in the set stay in their order among themselves. */
bool keeps_order_of(unsigned axes, struct permutation order);

/* Transpose came later than Cast to the narrow types. */
bool is_transposable(const struct value *x);

/* Bit i: axis i may be longer than 1, once x is broadcast to `rank`. */
unsigned long_axes(const struct value *x, int rank);

/* Whether x, once broadcast to rank 4, has `channels` elements along `axis` and no others. */
bool is_per_channel(const struct value *x, int axis, int64_t channels);

/* x is an operand of known rank, at most that of `order`. The result broadcasts as x did. */
struct value *build_permuted(struct builder *b, struct value *x, struct permutation order);
bool permuting_needs_transpose(const struct value *x, struct permutation order);

/* Whether the node computes the same in any order of axes, given its operands in that order. */
bool node_ignores_layout(const struct context *context, const struct node *node);

/* How many of such a node's leading inputs are operands. The others are settings. */
size_t layout_operand_count(const struct node *node);

/* Such a node's result in another order. `inputs` are its own, with the operands permuted. */
struct value *build_in_layout(struct builder *b, const struct node *node, struct value **inputs,
                              struct permutation order);

/* The elements of a vector at the given places, as a constant if they are known. */
struct value *build_picked(struct builder *b, struct value *vector, const int64_t *places,
                           size_t count);

#endif
