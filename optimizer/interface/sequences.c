#include "optimizer/interface/sequences.h"

#include <string.h>

#include "optimizer/shape/facts.h"

#define SEARCH_STEPS 64

/* Whether it is an input, or an input with something appended, perhaps in another layout. */
static bool extends_input(const struct value *value, bool is_appended, int steps)
{
    const struct node *node = value ? value->producer : NULL;
    if (!node)
        return value && value->is_input && !value->tensor && is_appended;
    bool passes_on = node->op == OP_CONCAT || op_has(node->op, TRAIT_CARRIES_CACHE);
    return passes_on && steps > 0 &&
           extends_input(node_input(node, 0), is_appended || node->op == OP_CONCAT, steps - 1);
}

/* Keys and values are the right-hand side of their products. Tokens are projected first. */
static bool is_attended(const struct value *value, int *steps)
{
    FOR_EACH_USE (use, value) {
        const struct node *node = use->node;
        if (!node || --*steps < 0)
            continue;
        size_t slot = (size_t)(use - node->inputs);
        if (op_has(node->op, TRAIT_PRODUCT | TRAIT_ATTENDS) && (slot == 1 || slot == 2))
            return node->op != OP_GEMM;
        bool passes_on = op_has(node->op, TRAIT_CARRIES_CACHE) || node->op == OP_MUL;
        if (passes_on && node_output(node, 0) && is_attended(node_output(node, 0), steps))
            return true;
    }
    return false;
}

static bool is_cache(const struct value *output)
{
    int steps = SEARCH_STEPS;
    return extends_input(output, false, SEARCH_STEPS) || is_attended(output, &steps);
}

static bool names_batch(const char *symbol)
{
    return symbol && strcasestr(symbol, "batch");
}

/* The axis that is called so, or else the first. */
static int batch_axis(const struct declaration *input)
{
    for (int axis = 0; axis < input->rank; axis++)
        if (names_batch(input->dims[axis].symbol))
            return axis;
    return 0;
}

static bool is_convolved(const struct value *input)
{
    FOR_EACH_USE (use, input)
        if (use->node && op_rows[use->node->op].family == FAMILY_SPATIAL)
            return true;
    return false;
}

/* The name counts too, since inference does not see through every operator. */
static bool follows_axis(struct dim length, const char *symbol, const struct declaration *input,
                         int axis)
{
    struct dim dim = value_dim(input->value, axis);
    const char *own = input->dims[axis].symbol;
    if (symbol && own && !strcmp(symbol, own))
        return true;
    if (dim.terms)
        return dim_is_known(length) && dim_is_known(dim) &&
               (dim_equal(length, dim) || dim_may_depend_on(length, dim));
    return axis == 1 && input->rank <= 3 && dim_equal(length, dim) && !is_convolved(input->value);
}

static bool follows_an_input(const struct graph *graph, struct dim length, const char *symbol)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct declaration *input = &graph->inputs.items[i];
        int batch = batch_axis(input);
        trap_poll(graph->model->trap);
        for (int axis = 0; axis < input->rank && !input->value->tensor; axis++)
            if (axis != batch && follows_axis(length, symbol, input, axis))
                return true;
    }
    return false;
}

/* As with the patches of an image, whose number no input has. */
static bool counts_queries(const struct graph *graph, struct dim length)
{
    FOR_EACH_NODE (node, graph) {
        const struct value *first = node_input(node, 0);
        trap_poll(graph->model->trap);
        if (!op_has(node->op, TRAIT_ATTENDS) && node->op != OP_SOFTMAX)
            continue;
        bool is_square = node->op != OP_SOFTMAX || dim_equal(value_dim(first, -1), length);
        if (first->rank >= 3 && is_square && dim_equal(value_dim(first, -2), length))
            return true;
    }
    return false;
}

const char *why_no_sequence(const struct declaration *declared, const struct value *output)
{
    const char *symbol = declared->rank == 3 ? declared->dims[1].symbol : NULL;
    struct dim length = value_dim(output, 1);
    if (is_cache(output))
        return "it is a cache";
    if (names_batch(symbol))
        return "its axis 1 is the batch";
    if (follows_an_input(output->graph, length, symbol) || counts_queries(output->graph, length))
        return NULL;
    return "its axis 1 is neither the length of an input nor that of an attention";
}
