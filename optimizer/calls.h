/* Decides which calls of local functions are worth inlining, by trying it on copies of the model.
 */
#ifndef OPTIMIZER_CALLS_H
#define OPTIMIZER_CALLS_H

#include "optimizer/ir/graph.h"
#include "optimizer/optimizer.h"

/* For a model that has just been read. */
void calls_choose(struct model *model, const struct request *request);

#endif
