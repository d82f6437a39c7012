/* Tells the caller when freeze_initializers would help. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_FREEZE_INITIALIZERS_H
#define OPTIMIZER_PASSES_SIMPLIFY_FREEZE_INITIALIZERS_H

#include "optimizer/target/context.h"

/* After the last pass: whether a node is left that needs the numbers of a replaceable weight. */
bool advise_freezing(struct model *model, const struct options *options, struct decline *advice);

#endif
