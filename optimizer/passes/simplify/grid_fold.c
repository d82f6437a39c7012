/*
 * The part of shape_fold for indexing by a plain grid, which is how exporters write x[i, j] over
 * all i and j, and an assignment to a whole tensor.
 */
#include <string.h>

#include "optimizer/passes/simplify/folding.h"
#include "optimizer/shape/element.h"

static struct value *without_scatter(const struct node *node)
{
    struct value *updates = node_input(node, 2);
    if (strcmp(node_text(node, "reduction", "none"), "none") != 0)
        return NULL;
    if (!value_same_shape(updates, node_input(node, 0)))
        return NULL;
    struct element_probe probe = {.steps_left = PROBE_STEPS};
    struct shape index = probe_any_index(updates);
    struct shape coordinates = probe_coordinates(&probe, node, &index);
    return shape_equal(&coordinates, &index) ? updates : NULL;
}

/* The corner of the data that is gathered, if each of its axes is an axis of the result, in order.
 */
static bool gathers_corner(const struct node *node, struct shape *corner)
{
    struct element_probe probe = {.steps_left = PROBE_STEPS};
    struct shape result = value_shape(node->outputs[0]);
    struct shape index = probe_any_index(node->outputs[0]);
    struct shape coordinates = probe_coordinates(&probe, node, &index);
    int found = 0;
    *corner = shape_of_rank(coordinates.rank);
    for (int axis = 0; axis < result.rank; axis++) {
        if (found < coordinates.rank && dim_equal(coordinates.dims[found], index.dims[axis]))
            corner->dims[found++] = result.dims[axis];
        else if (!dim_is(result.dims[axis], 1))
            return false;
    }
    return found == coordinates.rank;
}

static struct value *without_gather(struct builder *b, struct sizes *sizes, const struct node *node)
{
    struct value *data = node_input(node, 0);
    struct shape result = value_shape(node->outputs[0]);
    struct shape whole = value_shape(data);
    struct shape corner;
    const int64_t origin[MAX_RANK] = {0};
    if (!gathers_corner(node, &corner) || !sizes_can_build(sizes, &corner) ||
        !sizes_can_reshape(sizes, &corner, &result))
        return NULL;
    if (!shape_equal(&corner, &whole)) {
        struct value *starts = build_ints(b, origin, (size_t)corner.rank);
        data = BUILD(b, OP_SLICE, data, starts, sizes_build(b, sizes, &corner));
        /* GatherND fails where the data is smaller than that. */
        struct dims *dims = b->graph->model->dims;
        dims_enter(dims, b->graph, node->needed);
        for (int axis = 0; axis < corner.rank; axis++)
            dim_require_equal(value_dim(data, axis), corner.dims[axis]);
        dims_enter(dims, b->graph, false);
        value_refine(data, data->dtype, corner);
    }
    return sizes_reshape(b, sizes, data, &result);
}

bool fold_grid(struct context *context, struct sizes *sizes, struct node *node)
{
    struct builder b = builder_at(context, node);
    struct value *result = node->op == OP_SCATTER_ND  ? without_scatter(node)
                           : node->op == OP_GATHER_ND ? without_gather(&b, sizes, node)
                                                      : NULL;
    if (result)
        builder_rewrite(&b, node->outputs[0], result);
    return result != NULL;
}
