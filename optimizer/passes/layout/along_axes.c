#include "optimizer/passes/layout/along_axes.h"

#include "optimizer/ir/edit.h"

/* Before it, a Softmax flattened all the axes from its own on. */
#define SOFTMAX_OPSET 13
#define AXES_INPUT 3

/* Each part of a Split may have a Transpose that asks about all of them. */
#define MAX_PARTS 512

static bool is_softmax(const struct node *node)
{
    return node->op == OP_SOFTMAX || node->op == OP_LOG_SOFTMAX;
}

static int only_axis(const struct node *node)
{
    return axis_within(node_int(node, "axis", is_softmax(node) ? -1 : 0),
                       node_input(node, 0)->rank);
}

/* Those of a Pad or a Slice, in the order of its lists. Returns their number, or -1. */
static int listed_axes(const struct node *node, int64_t *axes)
{
    int rank = node_input(node, 0)->rank;
    struct int_list list = node_int_list(node, NULL, AXES_INPUT);
    unsigned set = 0;
    if (!node_input(node, 1) || (list.given && !int_list_axes(&list, rank, &set)))
        return -1;
    int64_t count = list.given             ? (int64_t)list.count
                    : node->op == OP_SLICE ? value_count(node_input(node, 1))
                                           : rank;
    if (count > rank || (node->op == OP_PAD && value_count(node_input(node, 1)) != 2 * count))
        return -1;
    for (int64_t i = 0; i < count; i++) {
        axes[i] = i;
        if (list.given && dim_constant(int_list_at(&list, (size_t)i), &axes[i]))
            axes[i] = axis_within(axes[i], rank);
    }
    return (int)count;
}

static unsigned reduced_axes(const struct node *node)
{
    unsigned axes = 0;
    return op_rows[node->op].family == FAMILY_REDUCTION && reduce_axes(node, &axes) ? axes : 0;
}

bool works_along_axes(const struct node *node)
{
    const struct value *x = node_input(node, 0);
    int64_t axes[MAX_RANK];
    if (node->is_sharded || !is_transposable(x) || !node->output_count ||
        node->output_count > MAX_PARTS)
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (!is_transposable(node->outputs[i]) || node->outputs[i]->rank != x->rank)
            return false;
    if (node->op == OP_PAD || node->op == OP_SLICE)
        return listed_axes(node, axes) > 0;
    if (node->op == OP_SPLIT || (is_softmax(node) && node->graph->model->opset >= SOFTMAX_OPSET))
        return only_axis(node) >= 0;
    return reduced_axes(node);
}

bool leaves_last_axis(const struct node *node, struct permutation order)
{
    int last = order.rank - 1;
    return is_softmax(node) && only_axis(node) == last && order.axes[last] != last;
}

static struct node *build_listed(struct builder *b, const struct node *node, struct value *x,
                                 struct permutation order)
{
    struct value *inputs[5] = {x};
    for (size_t i = 1; i < COUNT_OF(inputs); i++)
        inputs[i] = node_input(node, i);
    int64_t places[2 * MAX_RANK] = {0};
    size_t count = (size_t)listed_axes(node, places);
    if (node->op == OP_PAD && !inputs[AXES_INPUT]) {
        for (size_t i = 0; i < 2 * count; i++)
            places[i] = order.axes[i % count] + (int64_t)(i / count * count);
        inputs[1] = build_picked(b, inputs[1], places, 2 * count);
    } else {
        for (size_t i = 0; i < count; i++)
            places[i] = permutation_inverse(order).axes[places[i]];
        enum dtype dtype = inputs[1]->dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_I64;
        inputs[AXES_INPUT] = build_cast(b, build_ints(b, places, count), dtype);
    }
    struct node *moved = stage_node(b, node->op, inputs, COUNT_OF(inputs));
    stage_attrs_of(moved, node);
    return moved;
}

static struct node *build_on_one_axis(struct builder *b, const struct node *node, struct value *x,
                                      struct permutation order)
{
    struct node *moved = STAGE(b, node->op, x, node_input(node, 1));
    stage_attrs_of(moved, node);
    node_drop_attr(moved, "axis");
    stage_int(moved, "axis", permutation_inverse(order).axes[only_axis(node)]);
    for (size_t i = 1; i < node->output_count; i++)
        stage_output(b, moved, i);
    return moved;
}

struct node *build_along_axes(struct builder *b, const struct node *node, struct value *x,
                              struct permutation order)
{
    unsigned reduced = reduced_axes(node);
    if (reduced) {
        int64_t axes[MAX_RANK];
        size_t count = 0;
        for (int i = 0; i < order.rank; i++)
            if (reduced >> order.axes[i] & 1)
                axes[count++] = i;
        return build_reduce(b, node->op, x, axes, count, true)->producer;
    }
    bool is_listed = node->op == OP_PAD || node->op == OP_SLICE;
    struct node *moved = (is_listed ? build_listed : build_on_one_axis)(b, node, x, order);
    stage_finish(moved);
    return moved;
}

int dropped_axes(const struct node *reduction, struct permutation order, int64_t *axes)
{
    unsigned reduced = reduced_axes(reduction);
    if (!reduced || order.rank < 1 || reduction->is_sharded || node_int(reduction, "keepdims", 1) ||
        !keeps_order_of(~reduced, permutation_inverse(order)))
        return -1;
    int count = 0;
    for (int i = 0; i < order.rank; i++)
        if (reduced >> permutation_inverse(order).axes[i] & 1)
            axes[count++] = i;
    return count;
}
