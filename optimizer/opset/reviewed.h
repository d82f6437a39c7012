/* The opsets whose operators we have read. In any other, a known name may mean something new. */
#ifndef OPTIMIZER_OPSET_REVIEWED_H
#define OPTIMIZER_OPSET_REVIEWED_H

#include "optimizer/target/context.h"

/* Declines if the model or one of its functions imports another. */
bool opsets_are_reviewed(const struct model *model, struct reason *why);

#endif
