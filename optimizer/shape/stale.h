/*
 * Recorded shapes that no longer hold, as when a model's inputs were made dynamic after its export.
 * A runtime trusts them, and a changed model may lean on one that the original never asked about.
 */
#ifndef OPTIMIZER_SHAPE_STALE_H
#define OPTIMIZER_SHAPE_STALE_H

#include "optimizer/ir/graph.h"

/* Corrects each rank, and blanks each size, that is wrong or in doubt. Inputs are never wrong. */
void model_drop_stale_shapes(struct model *model);

/* Gives the declaration the type and the rank of its value, whose rank is known, and blank dims. */
void declaration_take_rank(struct declaration *declaration, const struct value *value);

#endif
