/* Operators that take or make indices and sizes. */
#include <math.h>

#include "optimizer/shape/families.h"

static struct shape vector(struct dim length)
{
    struct shape shape = shape_of_rank(1);
    shape.dims[0] = length;
    return shape;
}

static int64_t clamp_axis(int64_t axis, int rank)
{
    axis = axis < 0 ? axis + rank : axis;
    return axis < 0 ? 0 : axis > rank ? rank : axis;
}

static void shape_of(const struct node *node)
{
    struct shape from = input_shape(node, 0);
    if (from.rank < 0) {
        value_refine(node->outputs[0], DTYPE_I64, shape_of_rank(1));
        return;
    }
    union cell cells[MAX_RANK] = {0};
    int64_t count = 0;
    int64_t end = clamp_axis(node_int(node, "end", from.rank), from.rank);
    for (int64_t i = clamp_axis(node_int(node, "start", 0), from.rank); i < end; i++)
        cells[count++].integer = from.dims[i];
    value_refine(node->outputs[0], DTYPE_I64, vector(dim_of(count)));
    value_refine_cells(node->outputs[0], cells);
}

static void size_of(const struct node *node)
{
    struct shape from = input_shape(node, 0);
    value_refine(node->outputs[0], DTYPE_I64, shape_of_rank(0));
    value_refine_cells(node->outputs[0], &(union cell){shape_product(&from, 0, from.rank)});
}

static void gather(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct shape indices = input_shape(node, 1);
    int axis = indices.rank < 0 ? -1 : axis_within(node_int(node, "axis", 0), shape.rank);
    shape_erase(&shape, axis);
    for (int i = 0; i < indices.rank; i++)
        shape_insert(&shape, axis + i, indices.dims[i]);
    refine_output(node, 0, shape);
}

static void gather_elements(const struct node *node)
{
    refine_output(node, 0, input_shape(node, 1));
}

static void gather_nd(const struct node *node)
{
    struct shape data = input_shape(node, 0);
    struct shape shape = input_shape(node, 1);
    int64_t batch = node_int(node, "batch_dims", 0);
    int64_t depth = -1;
    dim_constant(value_dim(node_input(node, 1), -1), &depth);
    bool is_known = depth >= 0 && depth <= data.rank && batch >= 0 && batch <= data.rank - depth;
    shape_erase(&shape, is_known ? shape.rank - 1 : -1);
    for (int64_t i = is_known ? batch + depth : data.rank; i < data.rank; i++)
        shape_append(&shape, data.dims[i]);
    refine_output(node, 0, shape);
}

/* Exporters count in floats too, with bounds cast from sizes. Those are exact below 2^24. */
static struct dim range_operand(const struct node *node, size_t index)
{
    const struct value *value = node_input(node, index);
    const struct node *cast = value_made_by(value, OP_CAST);
    double real = 0;
    if (value->dtype != DTYPE_F32 && value->dtype != DTYPE_F64)
        return value_integer(value);
    if (value_scalar(value, &real))
        return real == floor(real) && fabs(real) < 0x1p24 ? dim_of((int64_t)real) : dim_unknown();
    return cast ? value_integer(node_input(cast, 0)) : dim_unknown();
}

static void range(const struct node *node)
{
    struct dim span = dim_sub(range_operand(node, 1), range_operand(node, 0));
    struct dim step = range_operand(node, 2);
    if (!dim_at_least(step, 1)) {
        span = dim_at_most(step, dim_of(-1)) ? dim_sub(dim_of(0), span) : dim_unknown();
        step = dim_sub(dim_of(0), step);
    }
    refine_output(node, 0, vector(dim_div_ceil(dim_max(span, dim_of(0)), step)));
}

static void non_zero(const struct node *node)
{
    struct shape shape = shape_of_rank(2);
    int rank = node_input(node, 0)->rank;
    shape.dims[0] = rank > 0 ? dim_of(rank) : dim_unknown();
    value_refine(node->outputs[0], DTYPE_I64, shape);
}

static void compress(const struct node *node)
{
    struct shape shape = shape_of_rank(1);
    if (node_attr(node, "axis", ATTR_INT)) {
        shape = input_shape(node, 0);
        int axis = axis_within(node_int(node, "axis", 0), shape.rank);
        shape_erase(&shape, axis);
        shape_insert(&shape, axis, dim_unknown());
    }
    refine_output(node, 0, shape);
}

static void one_hot(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    int axis = axis_within(node_int(node, "axis", -1), shape.rank + 1);
    shape_insert(&shape, axis, value_integer(node_input(node, 1)));
    value_refine(node->outputs[0], node_input(node, 2)->dtype, shape);
}

static void top_k(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    int axis = axis_within(node_int(node, "axis", -1), shape.rank);
    const struct value *k = node_input(node, 1);
    if (axis >= 0)
        shape.dims[axis] = k ? value_integer(k) : dim_of(node_int(node, "k", -1));
    refine_output(node, 0, shape);
    value_refine(node_output(node, 1), DTYPE_I64, value_shape(node->outputs[0]));
}

static void arg_extreme(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    int axis = axis_within(node_int(node, "axis", 0), shape.rank);
    shape_erase(&shape, axis);
    if (node_int(node, "keepdims", 1))
        shape_insert(&shape, axis, dim_of(1));
    value_refine(node->outputs[0], DTYPE_I64, shape);
}

/* Sequences are followed only as far as one part of a tensor that was split into one. */
static void sequence_at(const struct node *node)
{
    const struct node *split = value_made_by(node_input(node, 0), OP_SPLIT_TO_SEQUENCE);
    if (!split)
        return;
    struct shape shape = input_shape(split, 0);
    struct int_list sizes = node_int_list(split, NULL, 1);
    int axis = axis_within(node_int(split, "axis", 0), shape.rank);
    int64_t index = -1;
    dim_constant(value_integer(node_input(node, 1)), &index);
    struct dim size = sizes.given ? dim_unknown() : dim_of(1);
    if (sizes.given && index >= 0 && axis >= 0 && node_input(split, 1)->rank == 0) {
        struct dim each = int_list_at(&sizes, 0);
        size = dim_min(each, dim_sub(shape.dims[axis], dim_mul(each, dim_of(index))));
    } else if (sizes.given && index >= 0 && node_input(split, 1)->rank == 1) {
        size = int_list_at(&sizes, (size_t)index);
    }
    shape_erase(&shape, axis);
    if (node_int(split, "keepdims", 1) || (sizes.given && node_input(split, 1)->rank == 1))
        shape_insert(&shape, axis, size);
    else if (sizes.given) /* The standard then ignores keepdims, and ONNX Runtime does not. */
        shape.rank = RANK_UNKNOWN;
    value_refine(node->outputs[0], node_input(split, 0)->dtype, shape);
}

bool infer_indexing(const struct node *node)
{
    static void (*const rules[OP_COUNT])(const struct node *) = {
        [OP_SHAPE] = shape_of,      [OP_SIZE] = size_of,
        [OP_GATHER] = gather,       [OP_GATHER_ELEMENTS] = gather_elements,
        [OP_GATHER_ND] = gather_nd, [OP_RANGE] = range,
        [OP_NON_ZERO] = non_zero,   [OP_ONE_HOT] = one_hot,
        [OP_TOP_K] = top_k,         [OP_ARG_MAX] = arg_extreme,
        [OP_ARG_MIN] = arg_extreme, [OP_SEQUENCE_AT] = sequence_at,
        [OP_COMPRESS] = compress,
    };
    if (rules[node->op])
        rules[node->op](node);
    return rules[node->op] != NULL;
}
