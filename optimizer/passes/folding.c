#include "optimizer/passes/folding.h"

bool inputs_are_constant(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (input && !value_tensor(input) && !(input->cells && value_is_evaluated(input)))
            return false;
    }
    return true;
}

static int64_t stored_elements(const struct node *node)
{
    int64_t count = 0;
    for (size_t i = 0; i < node->input_count && count < MAX_CELLS; i++) {
        const struct tensor *tensor = value_tensor(node_input(node, i));
        count += tensor ? tensor->count : 0;
    }
    return count;
}

bool fold_evaluated(struct context *context, struct node *node)
{
    /* An output of a graph needs a node, so the Identity of a constant is as far as it goes. */
    if (node->op == OP_CONSTANT || (node->op == OP_IDENTITY && value_tensor(node_input(node, 0))))
        return false;
    int64_t count = 0;
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (!output || !output->cells || !value_is_evaluated(output))
            return false;
        count += output->cell_count;
    }
    if (!node->output_count || (count > FEW_CELLS && count > stored_elements(node)))
        return false;
    struct builder b = builder_at(context, node);
    for (size_t i = 0; i < node->output_count; i++)
        builder_replace(&b, node->outputs[i], build_evaluated(&b, node->outputs[i]));
    builder_commit(&b);
    context->rewrites++;
    return true;
}
