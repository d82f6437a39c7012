#include "optimizer/passes/simplify/folding.h"

bool inputs_are_constant(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (input && !value_tensor(input) && !(input->cells && value_is_evaluated(input)))
            return false;
    }
    return true;
}

static int64_t stored_bits(const struct value *value)
{
    return value_count(value) * (int64_t)dtype_bits(value->dtype);
}

/* Of the constants that go with the node. Counting others would let a chain double at each step. */
static int64_t freed_bits(const struct node *node)
{
    int64_t bits = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        /* Only one of a value's uses heads its list, so a repeated operand counts once. */
        if (value_tensor(input) && input->uses == &node->inputs[i] && !input->is_input &&
            value_count(input) <= MAX_CELLS && value_only_reader(input) == node)
            bits += stored_bits(input);
    }
    return bits;
}

bool fold_evaluated(struct context *context, struct node *node)
{
    /* An output of a graph needs a node, so the Identity of a constant is as far as it goes. */
    if (node->op == OP_CONSTANT || (node->op == OP_IDENTITY && value_tensor(node_input(node, 0))))
        return false;
    int64_t count = 0;
    int64_t bits = 0;
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (!output || !output->cells || !value_is_evaluated(output))
            return false;
        count += output->cell_count;
        bits += stored_bits(output);
    }
    if (!node->output_count || (count > FEW_CELLS && bits > freed_bits(node)))
        return false;
    struct builder b = builder_at(context, node);
    for (size_t i = 0; i < node->output_count; i++)
        builder_replace(&b, node->outputs[i], build_evaluated(&b, node->outputs[i]));
    builder_commit(&b);
    context->rewrites++;
    return true;
}
