#include "optimizer/passes/layout/permute.h"

#include <string.h>

/* A constant that gets new dims is stored again if it has other readers. */
#define MAX_RESHAPED_COUNT 65536

struct permutation permutation_of(const struct node *node)
{
    int axes[MAX_RANK] = {0};
    struct permutation order = {.rank = -1};
    if (node && node->op == OP_TRANSPOSE)
        order.rank = transpose_permutation(node, axes);
    for (int i = 0; i < order.rank; i++)
        order.axes[i] = axes[i];
    return order;
}

struct permutation permutation_identity(int rank)
{
    struct permutation order = {.rank = rank};
    for (int i = 0; i < rank; i++)
        order.axes[i] = i;
    return order;
}

struct permutation permutation_inverse(struct permutation order)
{
    struct permutation inverse = {.rank = order.rank};
    for (int i = 0; i < order.rank; i++)
        inverse.axes[order.axes[i]] = i;
    return inverse;
}

bool permutation_equal(struct permutation a, struct permutation b)
{
    return a.rank == b.rank && a.rank >= 0 &&
           !memcmp(a.axes, b.axes, (size_t)a.rank * sizeof *a.axes);
}

static struct dim broadcast_dim(const struct value *x, int64_t axis, int rank)
{
    return axis < rank - x->rank ? dim_of(1) : value_dim(x, axis - rank);
}

unsigned long_axes(const struct value *x, int rank)
{
    unsigned axes = 0;
    for (int i = 0; i < rank; i++)
        axes |= (unsigned)!dim_is(broadcast_dim(x, i, rank), 1) << i;
    return axes;
}

bool is_per_channel(const struct value *x, int axis, int64_t channels)
{
    return x->rank >= 4 - axis && x->rank <= 4 && long_axes(x, 4) == 1U << axis &&
           dim_is(value_dim(x, axis - 4), channels);
}

bool keeps_order_of(unsigned axes, struct permutation order)
{
    int64_t last = -1;
    for (int i = 0; i < order.rank; i++) {
        if (!(axes >> order.axes[i] & 1))
            continue;
        if (order.axes[i] < last)
            return false;
        last = order.axes[i];
    }
    return true;
}

static bool can_reshape(const struct value *x, struct permutation order)
{
    return value_count(x) > 0 && value_count(x) <= MAX_RESHAPED_COUNT &&
           keeps_order_of(long_axes(x, order.rank), order);
}

/* Whether x comes from an Unsqueeze that could as well put its new axes elsewhere. */
static bool can_unsqueeze(const struct value *x, struct permutation order, unsigned *added)
{
    const struct node *node = value_made_by(x, OP_UNSQUEEZE);
    if (!node || x->rank != order.rank)
        return false;
    struct int_list list = node_int_list(node, "axes", 1);
    return int_list_axes(&list, x->rank, added) && keeps_order_of(~*added, order);
}

bool permuting_needs_transpose(const struct value *x, struct permutation order)
{
    unsigned added = 0;
    struct permutation first = permutation_of(x->producer);
    if (!long_axes(x, order.rank))
        return false;
    if (first.rank == order.rank)
        return !permutation_equal(first, permutation_inverse(order));
    return !can_reshape(x, order) && !can_unsqueeze(x, order, &added);
}

struct value *build_permuted(struct builder *b, struct value *x, struct permutation order)
{
    int64_t numbers[MAX_RANK] = {0};
    size_t rank = (size_t)order.rank;
    size_t count = 0;
    unsigned added = 0;
    struct permutation first = permutation_of(x->producer);
    if (first.rank == order.rank) {
        for (size_t i = 0; i < rank; i++)
            numbers[i] = first.axes[order.axes[i]];
        if (long_axes(x, order.rank))
            return build_transpose(b, node_input(x->producer, 0), numbers, rank);
        return node_input(x->producer, 0);
    }
    if (!long_axes(x, order.rank))
        return x;
    if (can_unsqueeze(x, order, &added)) {
        for (size_t i = 0; i < rank; i++)
            if (added >> order.axes[i] & 1)
                numbers[count++] = (int64_t)i;
        return build_unsqueeze(b, node_input(x->producer, 0), numbers, count);
    }
    if (can_reshape(x, order)) {
        for (size_t i = 0; i < rank; i++)
            dim_constant(broadcast_dim(x, order.axes[i], order.rank), &numbers[i]);
        return build_reshape(b, x, numbers, rank);
    }
    for (; (int)count < order.rank - x->rank; count++)
        numbers[count] = (int64_t)count;
    return build_transpose(b, build_unsqueeze(b, x, numbers, count), order.axes, rank);
}

/*
 * CUDA takes the nearest neighbour along any axes. Its other modes, and other runtimes, only
 * resize the last ones.
 */
static bool resize_ignores_layout(const struct context *context, const struct node *node)
{
    if (context->options->target != TARGET_CUDA || node->input_count < 3 ||
        node_attr(node, "axes", ATTR_INTS) ||
        strcmp(node_text(node, "mode", "nearest"), "nearest") != 0 ||
        !strcmp(node_text(node, "coordinate_transformation_mode", ""), "tf_crop_and_resize"))
        return false;
    for (size_t i = 2; i < node->input_count; i++) {
        const struct value *list = node_input(node, i);
        if (list && value_count(list) != 0 && value_count(list) != node->outputs[0]->rank)
            return false;
    }
    return true;
}

static bool op_ignores_layout(const struct context *context, const struct node *node)
{
    if (node->op == OP_RESIZE)
        return resize_ignores_layout(context, node);
    if (node->op == OP_CONCAT)
        return axis_within(node_int(node, "axis", MAX_RANK), node->outputs[0]->rank) >= 0;
    return op_has(node->op, TRAIT_POINTWISE) ||
           (node->op == OP_MS_FAST_GELU && node->input_count == 1);
}

size_t layout_operand_count(const struct node *node)
{
    bool takes_several = node->op == OP_CONCAT || op_has(node->op, TRAIT_POINTWISE);
    return takes_several && node->op != OP_CLIP ? node->input_count : 1;
}

bool is_transposable(const struct value *x)
{
    return x && x->rank >= 0 && (dtype_is_float(x->dtype) || dtype_is_integer(x->dtype));
}

bool node_ignores_layout(const struct context *context, const struct node *node)
{
    if (node->output_count != 1 || node->is_sharded || !is_transposable(node->outputs[0]) ||
        !op_ignores_layout(context, node))
        return false;
    int rank = node->outputs[0]->rank;
    for (size_t i = 0; i < layout_operand_count(node); i++) {
        const struct value *x = node_input(node, i);
        if (!is_transposable(x) || x->rank > rank || (node->op == OP_CONCAT && x->rank < rank))
            return false;
    }
    return true;
}

struct value *build_picked(struct builder *b, struct value *vector, const int64_t *places,
                           size_t count)
{
    struct value *picked = build_gather(b, vector, 0, build_ints(b, places, count));
    return value_is_evaluated(picked) ? build_evaluated(b, picked) : picked;
}

struct value *build_in_layout(struct builder *b, const struct node *node, struct value **inputs,
                              struct permutation order)
{
    for (size_t i = 2; node->op == OP_RESIZE && i < node->input_count; i++)
        if (inputs[i] && value_count(inputs[i]) > 0)
            inputs[i] = build_picked(b, inputs[i], order.axes, (size_t)order.rank);
    struct node *moved = stage_node(b, node->op, inputs, node->input_count);
    if (node->op == OP_CONCAT) {
        int axis = axis_within(node_int(node, "axis", 0), order.rank);
        stage_int(moved, "axis", permutation_inverse(order).axes[axis]);
    } else {
        stage_attrs_of(moved, node);
    }
    return stage_finish(moved);
}
