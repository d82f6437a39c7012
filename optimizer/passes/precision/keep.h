/* The nodes that a list such as float16_keep names: by type or by name, with * for any text. */
#ifndef OPTIMIZER_PASSES_PRECISION_KEEP_H
#define OPTIMIZER_PASSES_PRECISION_KEEP_H

#include "optimizer/target/context.h"

struct keep {
    const char *option, *list;
    bool has_matched[KEEP_NAMES_BYTES / 2];
};

bool keep_has(struct keep *keep, const struct node *node);

/* A name may be mistyped, or its node fused away. */
void keep_report_unmatched(const struct keep *keep, struct context *context);

#endif
