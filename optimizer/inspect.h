/* Describes a model from its headers, without reading a weight. */
#ifndef OPTIMIZER_INSPECT_H
#define OPTIMIZER_INSPECT_H

#include "optimizer/ir/graph.h"
#include "optimizer/optimizer.h"

/* Reads the model, which must have its trap and arenas. Bad input raises; absent data does not. */
void model_inspect(struct model *model, const struct request *request,
                   struct inspection *inspection);

#endif
