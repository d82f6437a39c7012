/* Computes the elements of small values, through operators that move them about. */
#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/shape/families.h"

static bool walk_plain(const struct value *value, struct walk *walk)
{
    struct shape shape = value_shape(value);
    *walk = (struct walk){.rank = shape.rank};
    if (!shape_constants(&shape, walk->dims))
        return false;
    int64_t stride = 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        walk->strides[i] = stride;
        if (__builtin_mul_overflow(stride, walk->dims[i], &stride))
            return false;
    }
    return true;
}

bool walk_broadcast(const struct value *from, const struct value *to, struct walk *walk)
{
    struct walk source;
    if (!walk_plain(from, &source) || !walk_plain(to, walk) || source.rank > walk->rank)
        return false;
    for (int i = 0; i < walk->rank; i++) {
        int at = i - (walk->rank - source.rank);
        bool repeats = at < 0 || source.dims[at] == 1;
        if (!repeats && source.dims[at] != walk->dims[i])
            return false;
        walk->strides[i] = repeats ? 0 : source.strides[at];
    }
    return true;
}

int64_t walk_at(const struct walk *walk, int64_t index)
{
    int64_t at = walk->offset;
    for (int i = walk->rank - 1; i >= 0 && index; i--) {
        at += index % walk->dims[i] * walk->strides[i];
        index /= walk->dims[i];
    }
    return at;
}

static bool walk_transpose(const struct node *node, const struct walk *source, struct walk *walk)
{
    int permutation[MAX_RANK] = {0};
    if (transpose_permutation(node, permutation) != walk->rank)
        return false;
    for (int i = 0; i < walk->rank; i++)
        walk->strides[i] = source->strides[permutation[i]];
    return true;
}

static bool walk_slice(const struct node *node, const struct walk *source, struct walk *walk)
{
    struct slicing slicing = slice_analyze(node);
    for (int i = 0; i < walk->rank; i++) {
        int64_t start = 0;
        int64_t step = walk->dims[i] > 1 ? slicing.steps[i] : 1;
        if (!slicing.steps[i] || !dim_constant(slicing.starts[i], &start) || step > MAX_CELLS ||
            step < -MAX_CELLS || start < 0 || start > MAX_CELLS)
            return false;
        walk->offset += start * source->strides[i];
        walk->strides[i] = step * source->strides[i];
    }
    return true;
}

static bool walk_split(const struct node *node, size_t output, const struct walk *source,
                       struct walk *walk)
{
    int axis = axis_within(node_int(node, "axis", 0), walk->rank);
    memcpy(walk->strides, source->strides, sizeof walk->strides);
    for (size_t i = 0; i < output; i++) {
        int64_t size = 0;
        if (axis < 0 || !dim_constant(value_dim(node->outputs[i], axis), &size) || size > MAX_CELLS)
            return false;
        walk->offset += size * source->strides[axis];
    }
    return node->output_count <= FEW_CELLS;
}

static bool walk_input(const struct node *node, size_t output, struct walk *walk)
{
    const struct value *from = node_input(node, 0);
    struct walk source;
    if (!walk_plain(from, &source) || !walk_plain(node->outputs[output], walk))
        return false;
    switch (node->op) {
    case OP_EXPAND:
        return walk_broadcast(from, node->outputs[0], walk);
    case OP_TRANSPOSE:
        return source.rank == walk->rank && walk_transpose(node, &source, walk);
    case OP_SLICE:
        return source.rank == walk->rank && walk_slice(node, &source, walk);
    case OP_SPLIT:
        return source.rank == walk->rank && walk_split(node, output, &source, walk);
    default:
        return value_count(from) == value_count(node->outputs[output]);
    }
}

static bool rearrange(const struct node *node, size_t output, union cell *out)
{
    const struct value *from = node_input(node, 0);
    const union cell *cells = value_cells(from);
    int64_t count = value_count(node->outputs[output]);
    struct walk walk;
    if (!cells || !walk_input(node, output, &walk))
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = walk_at(&walk, i);
        if (at < 0 || at >= from->cell_count)
            return false;
        out[i] = cells[at];
    }
    return true;
}

static bool gather(const struct node *node, union cell *out)
{
    const struct value *data = node_input(node, 0);
    struct int_list indices = node_int_list(node, NULL, 1);
    int axis = axis_within(node_int(node, "axis", 0), data->rank);
    struct walk source;
    if (!indices.known || axis < 0 || !value_cells(data) || !data->cell_count ||
        !walk_plain(data, &source))
        return false;
    int64_t length = source.dims[axis];
    int64_t inner = source.strides[axis];
    int64_t outer = data->cell_count / (length * inner);
    if (outer * (int64_t)indices.count * inner != value_count(node->outputs[0]))
        return false;
    for (int64_t block = 0; block < outer; block++) {
        for (size_t i = 0; i < indices.count; i++, out += inner) {
            int64_t index = 0;
            if (!dim_constant(int_list_at(&indices, i), &index) || index < -length ||
                index >= length)
                return false;
            index += index < 0 ? length : 0;
            memcpy(out, data->cells + (block * length + index) * inner,
                   (size_t)inner * sizeof *out);
        }
    }
    return true;
}

static bool concat(const struct node *node, union cell *out)
{
    const struct value *result = node->outputs[0];
    int axis = axis_within(node_int(node, "axis", 0), result->rank);
    int64_t count = value_count(result);
    struct walk walk;
    if (axis < 0 || !count || !walk_plain(result, &walk))
        return !count;
    int64_t row = walk.dims[axis] * walk.strides[axis];
    int64_t rows = count / row;
    int64_t filled = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *part = node_input(node, i);
        if (part->dtype != result->dtype || !value_cells(part) ||
            part->cell_count / rows > row - filled)
            return false;
        int64_t width = part->cell_count / rows;
        for (int64_t r = 0; r < rows; r++)
            memcpy(out + r * row + filled, part->cells + r * width, (size_t)width * sizeof *out);
        filled += width;
    }
    return filled == row;
}

bool constant_of_shape_fill(const struct node *node, union cell *fill)
{
    const struct attr *attr = node_attr(node, "value", ATTR_TENSOR);
    struct tensor *tensor = attr && attr->nested ? attr->nested->tensor : NULL;
    struct model *model = node->graph->model;
    uint8_t bytes[8] = {0};
    *fill = (union cell){0};
    if (!tensor)
        return !node->attrs;
    bool is_float = dtype_is_float(tensor->dtype);
    if (tensor->count != 1 || (!is_float && !dtype_is_integer(tensor->dtype)) ||
        !tensor_open(model, tensor))
        return false;
    blob_load(model->trap, &tensor->data, 0, bytes, tensor->data.size);
    if (is_float)
        fill->real = dtype_load_real(tensor->dtype, bytes);
    else
        fill->integer = dim_of(dtype_load_integer(tensor->dtype, bytes));
    return true;
}

static bool fill_all(const struct node *node, union cell *out)
{
    union cell fill;
    if (!constant_of_shape_fill(node, &fill))
        return false;
    for (int64_t i = value_count(node->outputs[0]); i--;)
        out[i] = fill;
    return true;
}

static bool evaluate(const struct node *node, size_t output, union cell *out)
{
    /* Whatever only reshapes hands its elements on as Identity does. */
    switch (op_has(node->op, TRAIT_RESHAPES) ? OP_IDENTITY : node->op) {
    case OP_IDENTITY:
    case OP_EXPAND:
    case OP_TRANSPOSE:
    case OP_SLICE:
    case OP_SPLIT:
        return node_input(node, 0)->dtype == node->outputs[output]->dtype &&
               rearrange(node, output, out);
    case OP_GATHER:
        return node_input(node, 0)->dtype == node->outputs[0]->dtype && gather(node, out);
    case OP_CONCAT:
        return concat(node, out);
    case OP_CONSTANT_OF_SHAPE:
        return fill_all(node, out);
    default:
        return evaluate_arithmetic(node, out);
    }
}

static bool inputs_may_be_known(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i].value;
        if (input && !input->cells && !input->tensor && !(node->op == OP_CAST_LIKE && i))
            return false;
    }
    return true;
}

void node_evaluate(const struct node *node)
{
    struct model *model = node->graph->model;
    if (!inputs_may_be_known(node))
        return;
    for (size_t i = 0; i < (node->op == OP_SPLIT ? node->output_count : 1); i++) {
        struct value *output = node->outputs[i];
        int64_t count = value_count(output);
        if (!cells_affordable(model, count) || value_is_evaluated(output))
            continue;
        struct arena_mark mark = arena_mark(model->scratch);
        union cell *cells = NEW(model->scratch, union cell, (size_t)count);
        if (evaluate(node, i, cells))
            value_refine_cells(output, cells);
        arena_rewind(model->scratch, mark);
    }
}
