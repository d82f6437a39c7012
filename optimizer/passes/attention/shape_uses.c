/* Frees a value from the Shape nodes that read it, so that it can be fused away. */
#include "optimizer/passes/attention/attention.h"

struct node *only_data_reader(const struct value *value)
{
    struct node *reader = NULL;
    FOR_EACH_USE (use, value) {
        if (is_shape_use(use))
            continue;
        if (!use->node || (reader && reader != use->node))
            return NULL;
        reader = use->node;
    }
    return value->pinned ? NULL : reader;
}

static struct shape dims_read_by(const struct node *shape_node)
{
    const struct value *result = shape_node->outputs[0];
    const union cell *cells = value_cells(result);
    struct shape dims = shape_of_rank(cells ? result->cell_count : RANK_UNKNOWN);
    for (int i = 0; cells && i < dims.rank; i++)
        dims.dims[i] = cells[i].integer;
    return dims;
}

bool shape_uses_can_move(const struct value *value, const struct sizes *sizes)
{
    FOR_EACH_USE (use, value) {
        if (!is_shape_use(use))
            continue;
        struct shape dims = dims_read_by(use->node);
        if (!sizes_can_build(sizes, &dims))
            return false;
    }
    return true;
}

/* The old Shape nodes go when the builder commits, so the list holds still meanwhile. */
void move_shape_uses(struct builder *b, struct sizes *sizes, struct value *value)
{
    FOR_EACH_USE (use, value) {
        if (!is_shape_use(use))
            continue;
        struct shape dims = dims_read_by(use->node);
        struct value *old = use->node->outputs[0];
        struct value *built = sizes_build(b, sizes, &dims);
        struct node *reader = use->node;
        builder_replace(b, old, built);
        /* The two may have changed producers, and what is on offer must not lead to the value. */
        if (built->producer == reader)
            sizes_exchange(sizes, built, old);
    }
}
