/* Which fused operator runs where, in which element type and from which opset. */
#ifndef OPTIMIZER_MATCH_TARGET_H
#define OPTIMIZER_MATCH_TARGET_H

#include "optimizer/match/context.h"

/* Whether the operator exists for this job's target and the model's opset, in any type. */
bool target_has(const struct context *context, enum op op);

/* Declines, with WHY_TARGET or WHY_TYPE, unless it runs in `dtype`. */
bool target_runs(const struct context *context, enum op op, enum dtype dtype, struct reason *why);

#endif
