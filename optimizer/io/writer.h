/* From a model to the plan of its file, and of its data file, which may be empty. */
#ifndef OPTIMIZER_IO_WRITER_H
#define OPTIMIZER_IO_WRITER_H

#include "optimizer/io/plan.h"
#include "optimizer/ir/graph.h"

/* Every value must have its name by now. A result that protobuf could not read back raises. */
void model_plan(struct model *model, const struct request *request, struct plan *plan,
                struct plan *data);

#endif
