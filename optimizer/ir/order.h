/* The order of a graph's nodes. A node also depends on whatever its subgraphs read. */
#ifndef OPTIMIZER_IR_ORDER_H
#define OPTIMIZER_IR_ORDER_H

#include "optimizer/ir/graph.h"

/* Numbers the nodes as they stand, and tells whether each follows those that it depends on. */
bool graph_is_sorted(struct graph *graph);

/* Moves as few nodes as it can. If there is a cycle, returns a node on it; else NULL. */
struct node *graph_sort(struct graph *graph);

/* Whether computing `value` may need `source`. It says yes when the search grows too long. */
bool value_may_depend_on(const struct value *value, const struct value *source);

#endif
