/* The nodes of the file that new nodes stand for. They hand down their scope and their metadata. */
#ifndef OPTIMIZER_IR_ORIGINS_H
#define OPTIMIZER_IR_ORIGINS_H

#include "optimizer/ir/graph.h"

/* Further ones are left out, which bounds the work for each new node. */
#define MAX_ORIGINS 16

/* Shared by the nodes of one rewrite. The first origin gives the scope. */
struct origins {
    const struct node *nodes[MAX_ORIGINS];
    size_t count;
    bool is_merged;
    struct kept metadata; /* Once merged. */
};

/* Adds the node or, if a pass made it, its own origins. */
void origins_add(struct origins *origins, const struct node *node);

#endif
