/* The builder's shorthands for constants and for common operators. */
#include "optimizer/io/elements.h"
#include "optimizer/rewrite/builder.h"

static struct value *build_bytes(struct builder *b, enum dtype dtype, const int64_t *dims,
                                 size_t rank, const void *bytes)
{
    uint64_t size = (uint64_t)dims_product(dims, rank) * dtype_bits(dtype) / 8;
    return build_tensor(
        b, tensor_create(b->graph->model->arena, dtype, dims, rank, blob_of_bytes(bytes, size)));
}

struct value *build_ints(struct builder *b, const int64_t *ints, size_t count)
{
    const int64_t *copy = arena_copy(b->graph->model->arena, ints, count, sizeof *ints);
    return build_bytes(b, DTYPE_I64, INTS((int64_t)count), copy);
}

struct value *build_filled(struct builder *b, enum dtype dtype, const int64_t *dims, size_t rank,
                           double fill)
{
    size_t count = (size_t)dims_product(dims, rank);
    size_t width = dtype_bits(dtype) / 8;
    uint8_t *bytes = arena_alloc(b->graph->model->arena, count, width);
    for (size_t i = 0; i < count && fill != 0; i++) {
        if (dtype_is_float(dtype))
            dtype_store_real(dtype, fill, bytes + i * width);
        else
            dtype_store_integer(dtype, (int64_t)fill, bytes + i * width);
    }
    return build_bytes(b, dtype, dims, rank, bytes);
}

struct value *build_scalar(struct builder *b, enum dtype dtype, double scalar)
{
    return build_filled(b, dtype, NULL, 0, scalar);
}

struct value *build_evaluated(struct builder *b, const struct value *value)
{
    const union cell *cells = value_cells(value);
    size_t count = (size_t)value_count(value);
    size_t width = dtype_bits(value->dtype) / 8;
    uint8_t *bytes = arena_alloc(b->graph->model->arena, count, width);
    for (size_t i = 0; i < count; i++) {
        if (dtype_is_float(value->dtype))
            dtype_store_real(value->dtype, cells[i].real, bytes + i * width);
        else
            dtype_store_integer(value->dtype, dim_resolve(cells[i].integer).constant,
                                bytes + i * width);
    }
    struct shape shape = value_shape(value);
    int64_t dims[MAX_RANK] = {0};
    shape_constants(&shape, dims);
    struct value *constant = build_bytes(b, value->dtype, dims, (size_t)shape.rank, bytes);
    constant->cells = cells;
    constant->cell_count = value->cell_count;
    return constant;
}

struct value *build_cast(struct builder *b, struct value *x, enum dtype to)
{
    if (x->dtype == to)
        return x;
    struct node *node = STAGE(b, OP_CAST, x);
    stage_int(node, "to", to);
    return stage_finish(node);
}

struct value *build_transpose(struct builder *b, struct value *x, const int64_t *permutation,
                              size_t rank)
{
    size_t in_place = 0;
    while (in_place < rank && permutation[in_place] == (int64_t)in_place)
        in_place++;
    if (in_place == rank)
        return x;
    struct node *node = STAGE(b, OP_TRANSPOSE, x);
    stage_ints(node, "perm", permutation, rank);
    return stage_finish(node);
}

static struct value *build_with_axes(struct builder *b, enum op op, struct value *x,
                                     const int64_t *axes, size_t count)
{
    if (!count)
        return x;
    if (b->graph->model->opset >= 13)
        return BUILD(b, op, x, build_ints(b, axes, count));
    struct node *node = STAGE(b, op, x);
    stage_ints(node, "axes", axes, count);
    return stage_finish(node);
}

struct value *build_unsqueeze(struct builder *b, struct value *x, const int64_t *axes, size_t count)
{
    return build_with_axes(b, OP_UNSQUEEZE, x, axes, count);
}

struct value *build_squeeze(struct builder *b, struct value *x, const int64_t *axes, size_t count)
{
    return build_with_axes(b, OP_SQUEEZE, x, axes, count);
}

struct value *build_concat(struct builder *b, int64_t axis, struct value *const *parts,
                           size_t count)
{
    if (count == 1)
        return parts[0];
    struct node *node = stage_node(b, OP_CONCAT, parts, count);
    stage_int(node, "axis", axis);
    return stage_finish(node);
}

struct value *build_slice(struct builder *b, struct value *x, int64_t axis, int64_t start,
                          int64_t end)
{
    if (!start && dim_is(value_dim(x, axis), end))
        return x;
    if (b->graph->model->opset >= 10) {
        struct value *starts = build_ints(b, &start, 1);
        struct value *ends = build_ints(b, &end, 1);
        return BUILD(b, OP_SLICE, x, starts, ends, build_ints(b, &axis, 1));
    }
    struct node *node = STAGE(b, OP_SLICE, x);
    stage_ints(node, "starts", &start, 1);
    stage_ints(node, "ends", &end, 1);
    stage_ints(node, "axes", &axis, 1);
    return stage_finish(node);
}

struct value *build_reduce(struct builder *b, enum op op, struct value *x, const int64_t *axes,
                           size_t count, bool keeps_dims)
{
    bool takes_input = b->graph->model->opset >= (op == OP_REDUCE_SUM ? 13 : 18);
    struct node *node = STAGE(b, op, x, takes_input ? build_ints(b, axes, count) : NULL);
    if (!takes_input)
        stage_ints(node, "axes", axes, count);
    stage_int(node, "keepdims", keeps_dims);
    return stage_finish(node);
}

struct value *build_gather(struct builder *b, struct value *x, int64_t axis, struct value *indices)
{
    struct node *node = STAGE(b, OP_GATHER, x, indices);
    if (axis)
        stage_int(node, "axis", axis);
    return stage_finish(node);
}

struct value *build_reshape(struct builder *b, struct value *x, const int64_t *dims, size_t rank)
{
    struct model *model = b->graph->model;
    bool is_idle = x->rank == (int)rank;
    for (size_t i = 0; is_idle && i < rank; i++)
        is_idle = !dims[i] || dim_is(value_dim(x, (int64_t)i), dims[i]);
    if (is_idle)
        return x;
    struct tensor *tensor = value_tensor(x);
    if (tensor && tensor->count && tensor->count == dims_product(dims, rank) &&
        tensor_open(model, tensor))
        return build_tensor_in(b, x->graph,
                               tensor_create(model->arena, x->dtype, dims, rank, tensor->data));
    return BUILD(b, OP_RESHAPE, x, build_ints(b, dims, rank));
}
