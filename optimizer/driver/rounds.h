/* Runs the selected passes in the catalogue's order until none has anything left to do. */
#ifndef OPTIMIZER_DRIVER_ROUNDS_H
#define OPTIMIZER_DRIVER_ROUNDS_H

#include "optimizer/api/report.h"
#include "optimizer/api/request.h"
#include "optimizer/ir/graph.h"

/* Leaves the model sorted, named and valid, and the counters and declines in the report. */
void rounds_run(struct model *model, const struct request *request, struct report *report);

#endif
