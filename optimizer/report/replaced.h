/* Tells which nodes of the old drawing each new node stands for. */
#ifndef OPTIMIZER_REPORT_REPLACED_H
#define OPTIMIZER_REPORT_REPLACED_H

#include "optimizer/api/report.h"
#include "optimizer/ir/graph.h"

/* A drawing with the model's node for each of its own. */
struct sketch {
    struct drawn_node *drawn;
    const struct node **nodes;
    const struct node **forerunners; /* What made each one's first output in the file, or NULL. */
    size_t count;
};

void replaced_find(struct model *model, const struct sketch *before, const struct sketch *after);

#endif
