/* Runs the selected passes in the catalogue's order until none has anything left to do. */
#ifndef OPTIMIZER_PIPELINE_H
#define OPTIMIZER_PIPELINE_H

#include "optimizer/ir/graph.h"
#include "optimizer/optimizer.h"

/* Leaves the model sorted, named and valid, and the counters and declines in the report. */
void pipeline_run(struct model *model, const struct request *request, struct report *report);

#endif
