/* Counts a model's nodes by operator. */
#ifndef OPTIMIZER_CENSUS_H
#define OPTIMIZER_CENSUS_H

#include "optimizer/ir/graph.h"
#include "optimizer/report.h"

struct census census_take(struct model *model, uint64_t size_bytes);

#endif
