/*
 * The options that change what a model takes and gives: `outputs`, `token` and `shapes`. Each
 * function does nothing unless its option is set, and the driver calls them in this order.
 */
#ifndef OPTIMIZER_INTERFACE_INTERFACE_H
#define OPTIMIZER_INTERFACE_INTERFACE_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

/* Before any inference, which takes the inputs' sizes only once. */
void inputs_fix_sizes(struct model *model, struct report *report);

void outputs_keep(struct model *model, struct report *report);

/* Raises if a node that the kept outputs need is proved to fail at the fixed sizes. */
void sizes_check(struct model *model, const struct options *options);

void outputs_keep_token(struct model *model, struct report *report);

/* After the passes: writes each size that is proved by now into the declarations. */
void sizes_declare(struct model *model, const struct options *options);

#endif
