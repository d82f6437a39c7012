/* Decides which calls of local functions are worth inlining, by trying it on copies of the model.
 */
#ifndef OPTIMIZER_DRIVER_INLINING_H
#define OPTIMIZER_DRIVER_INLINING_H

#include "optimizer/api/request.h"
#include "optimizer/ir/graph.h"

/* For a model that has just been read. */
void inlining_choose(struct model *model, const struct request *request);

#endif
