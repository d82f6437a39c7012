/* Loosely follows a value through arithmetic, to explain what looks like a formula but fits no
 * rule. */
#ifndef OPTIMIZER_REWRITE_TRAIL_H
#define OPTIMIZER_REWRITE_TRAIL_H

#include "optimizer/target/context.h"

#define MAX_TRAIL 10

struct trail {
    size_t count;
    const struct node *nodes[MAX_TRAIL];   /* The last is the product. */
    const struct value *others[MAX_TRAIL]; /* Each node's other operand, or NULL. */
};

/* Finds a way on which `start` comes to multiply or divide something that is related to x. */
bool trail_to_product(const struct value *start, const struct value *x, struct trail *trail);

/* Whether the first `count` nodes have one of these operators. */
bool trail_has(const struct trail *trail, size_t count, enum op op, enum op other_op);

/* Whether a few steps of arithmetic make it from a tensor and a reduction of that tensor. */
bool is_centred(const struct value *value);

#endif
