#include "optimizer/shape/stated.h"

#include "optimizer/shape/infer.h"

#define MAX_STEPS 48

/* Whether it is an input of the model, with constant dims from that axis on. */
static bool is_declared_from(const struct value *input, int axis)
{
    const struct graph *graph = input->graph;
    for (size_t i = 0; input->is_input && !graph->owner && i < graph->inputs.count; i++) {
        const struct declaration *declared = &graph->inputs.items[i];
        if (declared->value != input)
            continue;
        while (axis < declared->rank && declared->dims[axis].size >= 0)
            axis++;
        return axis == declared->rank;
    }
    return false;
}

static bool is_evident(const struct value *value, int *steps)
{
    if (!value || value_tensor(value))
        return true;
    const struct node *node = value->producer;
    if (!node)
        return is_declared_from(value, 0);
    bool holds = --*steps >= 0 &&
                 (node->op == OP_CAST || node->op == OP_DEQUANTIZE || node->op == OP_IDENTITY ||
                  node->op == OP_TRANSPOSE || node->op == OP_ADD || node->op == OP_MUL);
    for (size_t i = 0; holds && i < node->input_count; i++)
        holds = is_evident(node_input(node, i), steps);
    return holds;
}

bool value_has_evident_shape(const struct value *value)
{
    int steps = MAX_STEPS;
    return is_evident(value, &steps);
}

bool value_can_state_width(const struct value *value)
{
    if (value->producer)
        return !value_is_output(value);
    return value_tensor(value) || (value->rank > 0 && is_declared_from(value, value->rank - 1));
}

static bool is_known(const struct value *value)
{
    return value && value->dtype != DTYPE_UNKNOWN && value->rank != RANK_UNKNOWN;
}

/* ONNX Runtime cannot run a Scan unless each output of its body has a rank. */
bool graph_needs_output_ranks(const struct graph *graph)
{
    return graph->owner && graph->owner->op == OP_SCAN;
}

const struct value *model_find_unstated_rank(struct model *model)
{
    if (!model->has_had[OP_SCAN])
        return NULL;
    model_infer(model);
    FOR_EACH_GRAPH (graph, model) {
        for (size_t i = 0; graph_needs_output_ranks(graph) && i < graph->declared_outputs.count;
             i++) {
            const struct value *output = graph->outputs[i].value;
            if (output && !graph->declared_outputs.items[i].has_shape && !is_known(output))
                return output;
        }
    }
    return NULL;
}
