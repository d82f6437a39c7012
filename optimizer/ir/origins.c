#include "optimizer/ir/origins.h"

static void add_one(struct origins *origins, const struct node *node)
{
    if (origins->count == MAX_ORIGINS || (origins->count && !node->kept.first))
        return;
    for (size_t i = 0; i < origins->count; i++)
        if (origins->nodes[i] == node)
            return;
    origins->nodes[origins->count++] = node;
}

void origins_add(struct origins *origins, const struct node *node)
{
    if (!node->is_new)
        add_one(origins, node);
    for (size_t i = 0; node->origins && i < node->origins->count; i++)
        add_one(origins, node->origins->nodes[i]);
}
