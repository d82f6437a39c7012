/* A runtime infers fewer shapes than we do. Where it needs one, the result must state it. */
#ifndef OPTIMIZER_SHAPE_STATED_H
#define OPTIMIZER_SHAPE_STATED_H

#include "optimizer/ir/graph.h"

/* Whether all its dims follow from the file, by inference as plain as the runtime's. */
bool value_has_evident_shape(const struct value *value);

/* Whether the runtime knows its last dim, or can be told. Inputs and outputs stay as declared. */
bool value_can_state_width(const struct value *value);

bool graph_needs_output_ranks(const struct graph *graph);

/* An output of a Scan's body whose rank is neither declared nor proved, or NULL. */
const struct value *model_find_unstated_rank(struct model *model);

#endif
