/* What constant_fold and shape_fold share. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_FOLDING_H
#define OPTIMIZER_PASSES_SIMPLIFY_FOLDING_H

#include "optimizer/rewrite/reshape.h"

/* Whether every input is a constant or is computed from constants. */
bool inputs_are_constant(const struct node *node);

/*
 * Replaces a node whose outputs inference has computed. It refuses where they have more than a
 * few elements and would take more room than the constants that go with the node.
 */
bool fold_evaluated(struct context *context, struct node *node);

/* Simplifies a Reshape, Expand, Slice or the like by what is known of its shapes. */
bool fold_layout(struct context *context, struct node *node);

/* Replaces a GatherND or ScatterND whose indices just count along the axes. */
bool fold_grid(struct context *context, struct sizes *sizes, struct node *node);

#endif
