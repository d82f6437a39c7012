/* A check of our own work: whatever it finds is a fault in a pass, not in the model. */
#ifndef OPTIMIZER_IR_VALIDATE_H
#define OPTIMIZER_IR_VALIDATE_H

#include "optimizer/ir/graph.h"

/* Raises STATUS_INTERNAL, naming `after` as the step at fault. The graphs must be sorted. */
void model_validate(struct model *model, const char *after);

#endif
