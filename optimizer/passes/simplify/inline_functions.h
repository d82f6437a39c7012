/* Replaces calls of local functions by their bodies. optimizer/driver/inlining.h decides which. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_INLINE_FUNCTIONS_H
#define OPTIMIZER_PASSES_SIMPLIFY_INLINE_FUNCTIONS_H

#include "optimizer/target/context.h"

/* A call in the model as it was read. It is inlined together with the calls inside it. */
struct call {
    struct node *node;
    bool is_chosen;
    LIST(struct node *) made; /* What took its place, but for constants. */
};

struct calls {
    LIST(struct call) all;
    const char *failure; /* Why none is chosen, if inlining them failed in a trial. */
};

/* Fills model->calls, in the order of the file, with none chosen. */
struct calls *calls_find(struct model *model);

/* Inlines every call that is left, or raises. */
void calls_inline_all(struct context *context);

#endif
