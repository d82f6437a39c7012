/* The operators whose signature or meaning changed between the opsets that can be raised. */
#ifndef OPTIMIZER_OPSET_CHANGES_H
#define OPTIMIZER_OPSET_CHANGES_H

#include "optimizer/rewrite/builder.h"

/*
 * Makes a node of `old_opset` mean the same in the model's. Returns NULL or, if that cannot be
 * done, the reason.
 */
const char *opset_convert(struct context *context, struct node *node, int64_t old_opset);

#endif
