/* Raises a model to a later opset of the default domain. */
#ifndef OPTIMIZER_OPSET_RAISE_H
#define OPTIMIZER_OPSET_RAISE_H

#include "optimizer/api/options.h"
#include "optimizer/ir/graph.h"

/* Does nothing unless options->opset asks for a change. What cannot be converted raises. */
void opset_raise(struct model *model, const struct options *options);

bool opset_is_to_change(const struct model *model, const struct options *options);

#endif
