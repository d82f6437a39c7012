/*
 * A region is a connected set of nodes that ignore the order of axes. It can compute in another
 * order as a whole, which changes only the Transposes on its border.
 */
#ifndef OPTIMIZER_PASSES_LAYOUT_REGION_H
#define OPTIMIZER_PASSES_LAYOUT_REGION_H

#include "optimizer/passes/layout/permute.h"

/* Whether computing the region around `seed` in that order leaves fewer Transposes. */
bool region_gains(struct context *context, struct value *seed, struct permutation order);

/* Needs region_gains(). It commits. */
void region_permute(struct context *context, struct value *seed, struct permutation order);

/* Whether the value is a Transpose's result of which only the shape is read. */
bool only_shape_is_read(const struct value *value);

/* Has those readers take the dims from the Transpose's input. It commits. */
void bypass_for_shapes(struct context *context, struct value *value);

#endif
