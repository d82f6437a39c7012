/*
 * A new node stands for its roots: its origins, and the node whose result it now makes. It also
 * stands for the removed nodes that lead to those, back to a node that stays or is another's root.
 */
#include "optimizer/report/replaced.h"

#include <string.h>

#include "optimizer/ir/origins.h"

#define MAX_REPLACED 128

static void mark_roots(const struct sketch *before, const struct sketch *after, size_t index,
                       bool *marks)
{
    const struct node *node = after->nodes[index];
    for (size_t i = 0; node->is_new && i < before->count; i++) {
        const struct node *old = before->nodes[i];
        bool is_root = old == after->forerunners[index];
        for (size_t j = 0; node->origins && j < node->origins->count; j++)
            is_root |= old == node->origins->nodes[j];
        marks[i] |= is_root && old->dead;
    }
}

static void mark_upstream(const struct sketch *before, const bool *is_root, bool *marks)
{
    for (size_t i = before->count; i--;) {
        for (size_t j = 0; marks[i] && j < before->drawn[i].input_count; j++) {
            size_t input = before->drawn[i].inputs[j];
            marks[input] |= before->nodes[input]->dead && !is_root[input];
        }
    }
}

void replaced_find(struct model *model, const struct sketch *before, const struct sketch *after)
{
    struct arena_mark mark = arena_mark(model->scratch);
    bool *is_root = NEW(model->scratch, bool, before->count);
    bool *marks = NEW(model->scratch, bool, before->count);
    for (size_t i = 0; i < after->count; i++)
        mark_roots(before, after, i, is_root);
    for (size_t i = 0; i < after->count; i++) {
        struct drawn_node *drawn = &after->drawn[i];
        memset(marks, 0, before->count * sizeof *marks);
        mark_roots(before, after, i, marks);
        mark_upstream(before, is_root, marks);
        for (size_t j = 0; j < before->count && drawn->replaces.count < MAX_REPLACED; j++)
            if (marks[j])
                *LIST_PUSH(model->arena, &drawn->replaces) = j;
    }
    arena_rewind(model->scratch, mark);
}
