/* Operators that work along given axes, and so in any order of axes once those are renamed. */
#ifndef OPTIMIZER_PASSES_LAYOUT_ALONG_AXES_H
#define OPTIMIZER_PASSES_LAYOUT_ALONG_AXES_H

#include "optimizer/passes/layout/permute.h"

/* Whether it is a Pad, Slice, Split, Softmax or reduction that keeps the rank, along known axes. */
bool works_along_axes(const struct node *node);

/* Whether the order takes a Softmax off the last axis, where runtimes transpose for it. */
bool leaves_last_axis(const struct node *node, struct permutation order);

/* Such a node on `x`, which is its operand in that order. */
struct node *build_along_axes(struct builder *b, const struct node *node, struct value *x,
                              struct permutation order);

/* The axes of a Transpose's input that a reduction of its result drops. -1 if the rest move. */
int dropped_axes(const struct node *reduction, struct permutation order, int64_t *axes);

#endif
