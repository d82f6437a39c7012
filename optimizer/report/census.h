/* Counts a model's nodes by operator. */
#ifndef OPTIMIZER_REPORT_CENSUS_H
#define OPTIMIZER_REPORT_CENSUS_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

struct census census_take(struct model *model, uint64_t size_bytes);

#endif
