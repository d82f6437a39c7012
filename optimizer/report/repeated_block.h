/* Finds one block that a model repeats, such as a layer, as it was and as the passes left it. */
#ifndef OPTIMIZER_REPORT_REPEATED_BLOCK_H
#define OPTIMIZER_REPORT_REPEATED_BLOCK_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

/* How a model's nodes were connected at one time. */
struct wiring;

struct wiring *wiring_take(struct model *model);

/* `before` is from the model as it was read. */
struct repeated_block repeated_block_find(struct model *model, const struct wiring *before);

#endif
