#include "optimizer/report/census.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/report/details.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct op_count *)a)->name, ((const struct op_count *)b)->name);
}

static const char *full_type(struct arena *arena, const struct node *node)
{
    return domain_is_default(node->domain) ? node->type
                                           : arena_printf(arena, "%s.%s", node->domain, node->type);
}

struct census census_take(struct model *model, uint64_t size_bytes)
{
    struct arena_mark mark = arena_mark(model->scratch);
    struct table positions = {.arena = model->scratch};
    struct census census = {.size_bytes = size_bytes, .opset = model->opset};
    LIST(struct op_count) ops = {0};
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph) {
            const char *name = full_type(model->scratch, node);
            size_t *position = table_get_text(&positions, name);
            if (!position) {
                position = arena_copy(model->scratch, &ops.count, 1, sizeof ops.count);
                table_set_text(&positions, name, position);
                LIST_PUSH(model->arena, &ops)->name = full_type(model->arena, node);
            }
            ops.items[*position].count++; // NOLINT(clang-analyzer-core.NullDereference)
            census.nodes++;
        }
    }
    arena_rewind(model->scratch, mark);
    if (ops.count)
        qsort(ops.items, ops.count, sizeof *ops.items, compare_names);
    census.ops = ops.items;
    census.op_kinds = ops.count;
    census.interface = details_of_interface(model);
    return census;
}
