/* An initializer that is also an input is a default, which a caller may replace. This ends that. */
#include "optimizer/passes/simplify/freeze_initializers.h"

#include "optimizer/ir/edit.h"
#include "optimizer/rewrite/pass.h"

/* Before IR version 4 they must be listed, and are constants anyway. A body's are its arguments. */
static bool is_default(const struct value *value)
{
    return value && value->is_input && value->tensor && !value->graph->owner &&
           value->graph->model->ir_version >= 4;
}

static void run(struct context *context)
{
    struct graph *graph = context->model->graph;
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct value *value = graph->inputs.items[i].value;
        if (is_default(value)) {
            value->is_input = false;
            value_release(value);
            context->rewrites++;
        } else {
            graph->inputs.items[kept++] = graph->inputs.items[i];
        }
    }
    graph->inputs.count = kept;
}

static bool was_declined_over_a_constant(const struct node *node)
{
    for (const struct note *note = node ? node->notes : NULL; note; note = note->next)
        if (note->decline.code == WHY_CONSTANT)
            return true;
    return false;
}

/* Patterns read scalars and folding reads sizes and axes. Neither declines where it finds none. */
static bool is_parameter(const struct node *node, const struct value *value)
{
    enum op op = node->op;
    if (value->tensor->dtype == DTYPE_I64)
        return value->tensor->rank <= 1 && value->tensor->count <= MAX_RANK;
    return value->tensor->count == 1 &&
           (op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV || op == OP_POW);
}

static bool would_be_folded(const struct node *node)
{
    if (op_has(node->op, TRAIT_MAY_VARY) || node->op == OP_QUANTIZE || node->op == OP_DEQUANTIZE)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (input && (!input->tensor ||
                      (input->tensor->count > MAX_CELLS && !op_has(node->op, TRAIT_RESHAPES))))
            return false;
    }
    return true;
}

/* The default that holds the node back, or NULL. A decline may sit one node further on. */
static const struct value *obstacle(const struct node *node)
{
    const struct value *first = NULL;
    for (size_t i = 0; i < node->input_count && node->op != OP_UNKNOWN; i++) {
        const struct value *input = node_input(node, i);
        if (!is_default(input))
            continue;
        if (is_parameter(node, input))
            return input;
        first = first ? first : input;
    }
    bool is_held = first && (would_be_folded(node) || was_declined_over_a_constant(node) ||
                             was_declined_over_a_constant(value_only_reader(node->outputs[0])));
    return is_held ? first : NULL;
}

bool advise_freezing(struct model *model, const struct options *options, struct decline *advice)
{
    bool has_defaults = false;
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        has_defaults |= is_default(model->graph->inputs.items[i].value);
    /* Whoever leaves out constant_fold has not asked for all that constants allow. */
    if (!has_defaults || !(options->passes & PASS_BIT(pass_index("constant_fold"))))
        return false;
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph) {
            const struct value *value = obstacle(node);
            if (!value)
                continue;
            struct reason why;
            decline(&why, WHY_CONSTANT,
                    "%.100s is listed as an input, so no pass may rely on its numbers; if callers "
                    "never feed such weights, add the pass freeze_initializers",
                    value_label(value));
            *advice = (struct decline){pass_index("freeze_initializers"), node_label(node),
                                       why.code, arena_printf(model->arena, "%s", why.message)};
            return true;
        }
    }
    return false;
}

const struct pass freeze_initializers_pass = {
    .info.name = "freeze_initializers",
    .info.summary = "Makes constants of the weights that the model also lists as inputs.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_NONE,
    .stage = STAGE_OPENING,
    .run = run,
};
