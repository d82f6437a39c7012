/* What the driver needs of a plan's precisions. */
#ifndef OPTIMIZER_PASSES_PRECISION_QUANTIZE_PLANNED_H
#define OPTIMIZER_PASSES_PRECISION_QUANTIZE_PLANNED_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

/* The branches of an If may use the same names, and a profile must tell their sites apart. */
void planned_unname(struct model *model);

/* Lists the sites in the report, once the values have their names. */
void planned_report(struct model *model, struct report *report);

#endif
