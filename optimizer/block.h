/* Finds one block that a model repeats, such as a layer, as it was and as the passes left it. */
#ifndef OPTIMIZER_BLOCK_H
#define OPTIMIZER_BLOCK_H

#include "optimizer/ir/graph.h"
#include "optimizer/report.h"

/* How a model's nodes were connected at one time. */
struct wiring;

struct wiring *wiring_take(struct model *model);

/* `before` is from the model as it was read. */
struct repeated_block block_find(struct model *model, const struct wiring *before);

#endif
