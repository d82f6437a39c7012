/* Spells a Reshape between two symbolic shapes so that it also runs on empty tensors. */
#ifndef OPTIMIZER_REWRITE_RESHAPE_H
#define OPTIMIZER_REWRITE_RESHAPE_H

#include "optimizer/rewrite/sizes.h"

#define ALLOW_ZERO_OPSET 14

/* A constant input for Reshape, with 0 and -1 for the symbolic dims. False if there is none. */
bool reshape_target(const struct shape *from, const struct shape *to, int64_t *target);

bool sizes_can_reshape(const struct sizes *sizes, const struct shape *from, const struct shape *to);
struct value *sizes_reshape(struct builder *b, struct sizes *sizes, struct value *x,
                            const struct shape *to);

/* The same, but where it can it lists the dims, which keeps them plain to later inference. */
struct value *sizes_reshape_plainly(struct builder *b, struct sizes *sizes, struct value *x,
                                    const struct shape *to);

#endif
