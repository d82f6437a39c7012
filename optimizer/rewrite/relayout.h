/* The fewest nodes that turn a tensor into a view of it: Reshape, Transpose, Expand, Reshape. */
#ifndef OPTIMIZER_REWRITE_RELAYOUT_H
#define OPTIMIZER_REWRITE_RELAYOUT_H

#include "optimizer/rewrite/reshape.h"
#include "optimizer/shape/view.h"

/* What a node costs, roughly, when layouts are compared. */
enum { COST_RESHAPE = 1, COST_COPY = 4, COST_EXPAND = 8 };

struct relayout {
    bool transposes, expands;
    int cost;
    struct shape source; /* One axis per factor, in the base's order. */
    int64_t permutation[MAX_RANK];
    struct shape expansion; /* Expand's input. */
    struct shape result;
};

/* False if the view leaves out part of the base, or needs a dim that `sizes` cannot give. */
bool relayout_plan(const struct shape *base, const struct view *view, const struct sizes *sizes,
                   struct relayout *plan);

struct value *relayout_build(struct builder *b, struct sizes *sizes, struct value *base,
                             const struct relayout *plan);

/* The cost of an existing node that op_keeps_view() knows. */
int relayout_cost_of(const struct node *node);

#endif
