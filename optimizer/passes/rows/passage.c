#include "optimizer/passes/rows/passage.h"

#include "optimizer/rewrite/operands.h"

#define FREE_AXIS_OPSET 13

static bool is_last_axis(int64_t axis, const struct value *x)
{
    return x->rank > 0 && axis_within(axis, x->rank) == x->rank - 1;
}

/* Before opset 13 a Softmax worked on all axes from the second on. A norm has two inputs. */
static bool works_on_last_axis(const struct node *node)
{
    bool is_early = node->input_count == 1 && node->graph->model->opset < FREE_AXIS_OPSET &&
                    op_takes_attribute(node->op, "axis") && node->op != OP_LP_NORM;
    return is_last_axis(node_int(node, "axis", is_early ? 1 : -1), node_input(node, 0));
}

static bool parameters_have_rank(const struct node *node, size_t first, int most)
{
    for (size_t i = first; i < node->input_count; i++) {
        const struct value *parameter = node_input(node, i);
        if (parameter && (parameter->rank < 0 || parameter->rank > most))
            return false;
    }
    return true;
}

static bool multiplies_rows(const struct node *node)
{
    const struct value *weight = node_input(node, node->op == OP_QLINEAR_MAT_MUL ? 3 : 1);
    if (node->op == OP_MS_MAT_MUL_N_BITS)
        return true;
    if (node->op == OP_GEMM)
        return !node_int(node, "transA", 0) && parameters_have_rank(node, 2, 1);
    for (size_t i = 1; i < node->input_count; i++) {
        const struct value *other = node_input(node, i);
        if (other && other != weight && other->rank != 0 && other->rank != 1)
            return false;
    }
    return weight->rank == 2;
}

static bool quantizes_rows_alike(const struct node *node)
{
    const struct value *scale = node_input(node, 1);
    return value_count(scale) == 1 ||
           (scale->rank == 1 && is_last_axis(node_int(node, "axis", 1), node_input(node, 0)));
}

static bool slices_last_axis(const struct node *node)
{
    struct int_list axes = node_int_list(node, "axes", 3);
    unsigned bits = 0;
    int rank = node_input(node, 0)->rank;
    return axes.given && int_list_axes(&axes, rank, &bits) && bits == 1U << (rank - 1);
}

static bool reduces_last_axis(const struct node *node)
{
    unsigned axes = 0;
    return reduce_axes(node, &axes) && axes == 1U << (node_input(node, 0)->rank - 1) &&
           node_int(node, "keepdims", 1);
}

static bool keeps_rows(const struct node *node, size_t slot)
{
    const struct op_row *row = &op_rows[node->op];
    size_t row_inputs = row->rows == ROWS_OF_TWO ? 2 : 1;
    if (node->op == OP_CONCAT || (node->op == OP_SPLIT && !slot))
        return is_last_axis(node_int(node, "axis", 0), node_input(node, slot));
    if (slot >= row_inputs)
        return false;
    if (row->rows == ROWS_PRODUCT)
        return multiplies_rows(node);
    if (row->rows == ROWS_OF_ONE || row->rows == ROWS_OF_TWO)
        return works_on_last_axis(node) && parameters_have_rank(node, row_inputs, 1);
    if (op_has(node->op, TRAIT_QUANTIZES))
        return quantizes_rows_alike(node);
    if (row->family == FAMILY_REDUCTION)
        return reduces_last_axis(node);
    return node->op == OP_SLICE && slices_last_axis(node);
}

enum passage passage_of(const struct node *node, size_t slot)
{
    const struct value *input = node_input(node, slot);
    if (op_has(node->op, TRAIT_POINTWISE))
        return PASSAGE_ELEMENTS;
    if (!input || input->rank < 2)
        return PASSAGE_NONE;
    if (op_rows[node->op].rows == ROWS_PLACED)
        return slot ? PASSAGE_NONE : PASSAGE_PLACED;
    return keeps_rows(node, slot) ? PASSAGE_ROWS : PASSAGE_NONE;
}

static bool has_dims_of(const struct value *value, const struct value *like, unsigned axes)
{
    bool has = value->rank == like->rank;
    for (int axis = 0; has && axis < like->rank; axis++)
        has = !(axes >> axis & 1) || dim_equal(value_dim(value, axis), value_dim(like, axis));
    return has;
}

static bool is_repeated_along(const struct value *value, const struct value *like, unsigned axes)
{
    bool is = value->rank >= 0 && value->rank <= like->rank;
    for (int axis = like->rank - value->rank; is && axis < like->rank; axis++)
        is = !(axes >> axis & 1) || dim_is(value_dim(value, axis - like->rank), 1);
    return is;
}

bool input_has_rows(const struct node *node, size_t slot, const struct value *like, unsigned axes)
{
    const struct value *input = node_input(node, slot);
    return input && passage_of(node, slot) && has_dims_of(input, like, axes);
}

bool node_takes_any_rows(const struct node *node, const struct value *like, unsigned axes)
{
    enum passage passage = passage_of(node, 0);
    if ((passage != PASSAGE_ELEMENTS && passage != PASSAGE_ROWS) || node->is_sharded ||
        !node->outputs[0])
        return false;
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (output && (output->pinned || (output->uses && !has_dims_of(output, like, axes))))
            return false;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        bool is_parameter = !input || (!passage_of(node, i) && passage == PASSAGE_ROWS);
        if (!is_parameter && !has_dims_of(input, like, axes) &&
            !(passage == PASSAGE_ELEMENTS && is_repeated_along(input, like, axes)))
            return false;
    }
    return true;
}

struct value *joined_source(const struct value *matrix)
{
    const struct node *node = matrix->producer;
    struct value *source = node && op_has(node->op, TRAIT_RESHAPES) ? node_input(node, 0) : NULL;
    bool joins = source && source->rank == 3 && matrix->rank == 2 &&
                 dim_equal(value_dim(source, 2), value_dim(matrix, 1));
    return joins ? source : NULL;
}

const struct node *row_dequantizer(const struct value *value)
{
    return is_dequantized(value) && passage_of(value->producer, 0) ? value->producer : NULL;
}

struct value *build_dequantized(struct builder *b, const struct node *dequantizer,
                                struct value *rows)
{
    struct node *twin =
        STAGE(b, dequantizer->op, rows, node_input(dequantizer, 1), node_input(dequantizer, 2));
    stage_attrs_of(twin, dequantizer);
    return stage_finish(twin);
}

struct value *node_renew_output(struct node *node, size_t index)
{
    struct value *old = node->outputs[index];
    struct value *fresh = value_create(node->graph, NULL);
    fresh->producer = node;
    fresh->dtype = old->dtype;
    node->outputs[index] = fresh;
    old->producer = NULL;
    return fresh;
}
