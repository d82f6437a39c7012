/*
 * A tensor as an index map into another one, its base. Any run of Reshape, Transpose, Expand, Slice
 * and the like composes into one view, so two spellings of a layout compare equal.
 *
 * Each axis is a list of factors, most significant first. The element at an index lies at `offset`
 * plus, for each factor, its digit of the index times its stride, in the base's row-major order.
 */
#ifndef OPTIMIZER_SHAPE_VIEW_H
#define OPTIMIZER_SHAPE_VIEW_H

#include "optimizer/shape/facts.h"

struct factor {
    struct dim size;   /* Never the constant 1. */
    struct dim stride; /* 0 where the data repeats. */
    int axis;
};

struct view {
    int rank;
    int count;
    struct factor factors[MAX_RANK]; /* By axis. */
    struct dim offset;
};

/* The shape must have a known rank. */
struct view view_of(const struct shape *base);
struct shape view_shape(const struct view *view);

/* New axis i is old axis permutation[i], or one of length 1 for -1. Every old axis must be named.
 */
void view_permute(struct view *view, const int *permutation, int rank);

/* These return false, and spoil the view, where the result is no view or cannot be proved one. */
bool view_reshape(struct view *view, const struct shape *to);
bool view_broadcast(struct view *view, const struct shape *to);

/* Keeps `length` indices from `start` on, `step` apart. The axis must be a single factor. */
bool view_narrow(struct view *view, int axis, struct dim start, struct dim length, int64_t step);

/* From a view of its producer's first input to one of `result`. */
bool view_follow(struct view *view, const struct value *result);

/* Shortens an axis to length 1 if it only repeats, and tells whether it now has that length. */
bool view_drop_repeats(struct view *view, int axis);

bool view_equal(const struct view *a, const struct view *b);

#endif
