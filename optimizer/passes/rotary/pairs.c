/*
 * The fused operator has one angle per pair. A graph that multiplies by full-width cosines and
 * sines computes the same only if both elements of each pair get the same ones.
 */
#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/rotary/rotary.h"

#define MAX_STEPS 64
#define BLOCK_BYTES ((size_t)256 << 10)

struct proof {
    bool is_interleaved;
    int steps_left;
};

static bool row_has_equal_pairs(const uint8_t *row, size_t size, size_t width, bool is_interleaved)
{
    if (!is_interleaved)
        return !memcmp(row, row + size / 2, size / 2);
    for (size_t at = 0; at < size; at += 2 * width)
        if (memcmp(row + at, row + at + width, width) != 0)
            return false;
    return true;
}

static bool table_has_equal_pairs(struct model *model, struct tensor *tensor, bool is_interleaved)
{
    size_t width = dtype_bits(tensor->dtype) / 8;
    size_t row = (size_t)tensor->dims[tensor->rank - 1] * width;
    if (!row || row > BLOCK_BYTES || !tensor_open(model, tensor))
        return false;
    struct arena_mark mark = arena_mark(model->scratch);
    size_t step = BLOCK_BYTES / row * row;
    uint8_t *block = NEW(model->scratch, uint8_t, step);
    bool equal = true;
    for (uint64_t at = 0; equal && at < tensor->data.size; at += step) {
        size_t size = tensor->data.size - at < step ? tensor->data.size - at : step;
        trap_poll(model->trap);
        blob_load(model->trap, &tensor->data, at, block, size);
        for (size_t i = 0; equal && i < size; i += row)
            equal = row_has_equal_pairs(block + i, row, width, is_interleaved);
    }
    arena_rewind(model->scratch, mark);
    return equal;
}

/* Whether the node makes its last axis of one tensor twice over. */
static bool doubles_last_axis(const struct node *node)
{
    if (!node || (node->op != OP_CONCAT && node->op != OP_TILE && node->op != OP_EXPAND))
        return false;
    const struct value *input = node_input(node, 0);
    if (node->op == OP_CONCAT && (node->input_count != 2 || input != node_input(node, 1)))
        return false;
    return dim_equal(value_dim(node->outputs[0], -1), dim_mul(value_dim(input, -1), dim_of(2)));
}

static bool picks_whole_rows(const struct node *node)
{
    const struct value *input = node_input(node, 0);
    int last = input->rank - 1;
    int order[MAX_RANK] = {0};
    if (last < 0 || !dim_equal(value_dim(input, -1), value_dim(node->outputs[0], -1)))
        return false;
    if (node->op == OP_TRANSPOSE)
        return transpose_permutation(node, order) == input->rank && order[last] == last;
    if (node->op == OP_GATHER)
        return axis_within(node_int(node, "axis", 0), input->rank) != last;
    if (node->op == OP_SLICE)
        return slice_analyze(node).steps[last] == 1;
    return op_has(node->op, TRAIT_RESHAPES) || node->op == OP_EXPAND || node->op == OP_TILE;
}

static bool is_elementwise(enum op op)
{
    return op == OP_COS || op == OP_SIN || op == OP_CAST || op == OP_IDENTITY || op == OP_NEG ||
           op == OP_MUL || op == OP_DIV || op == OP_ADD || op == OP_SUB || op == OP_WHERE;
}

static bool prove(struct proof *proof, const struct value *value)
{
    const struct node *node = value->producer;
    int64_t size = 0;
    if (value->rank == 0 || dim_is(value_dim(value, -1), 1))
        return true;
    if (--proof->steps_left < 0 || !dim_constant(value_dim(value, -1), &size) || size % 2)
        return false;
    if (value_tensor(value))
        return table_has_equal_pairs(value->graph->model, value->tensor, proof->is_interleaved);
    if (!node || node->op == OP_UNKNOWN || !node->input_count || !node_input(node, 0))
        return false;
    const struct value *input = node_input(node, 0);
    if (proof->is_interleaved
            ? op_has(node->op, TRAIT_RESHAPES) && dim_is(value_dim(input, -1), 2) &&
                  doubles_last_axis(input->producer)
            : doubles_last_axis(node))
        return true;
    if (picks_whole_rows(node))
        return prove(proof, input);
    bool holds = is_elementwise(node->op);
    for (size_t i = 0; holds && i < node->input_count; i++)
        holds = prove(proof, node_input(node, i));
    return holds;
}

bool pairs_are_equal(const struct value *value, bool is_interleaved)
{
    return prove(&(struct proof){is_interleaved, MAX_STEPS}, value);
}
