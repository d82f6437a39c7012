/*
 * A rotary embedding turns each pair (a, b) of a head's elements into (a cos - b sin, b cos + a
 * sin). A pair is (i, i + size/2), or (2i, 2i + 1) if the rotation is interleaved.
 */
#ifndef OPTIMIZER_PASSES_ROTARY_ROTARY_H
#define OPTIMIZER_PASSES_ROTARY_ROTARY_H

#include "optimizer/rewrite/sizes.h"

struct rotation {
    struct value *x, *cos, *sin;
    struct value *result; /* Of x's shape, or of that with the pairs on an axis of their own. */
    bool is_interleaved;
    int64_t size;  /* How many of each head's elements turn. Any others follow them unchanged. */
    int head_axis; /* 1 or 2, along which the angles repeat; -1 if x is [batch, length, size]. */
};

/* Whether `part` is the first (0) or second (1) element of each of x's pairs. */
bool is_half_of(const struct value *part, const struct value *x, bool is_interleaved, int which);

/* Widens the rotation to a whole head, if the rest of that is concatenated to its result. */
void rotation_take_rest(struct rotation *r);

/* Whether the two elements of each pair on the last axis are proved equal. */
bool pairs_are_equal(const struct value *value, bool is_interleaved);

/* Sets the head axis, or declines. */
bool rotation_check(const struct context *context, struct rotation *r, struct reason *why);
void rotation_build(struct builder *b, struct rotation *r);

#endif
