/* A loose look around a Softmax, which tells a near miss from a classifier or a router. */
#include "optimizer/passes/attention/attention.h"

#define SEARCH_DEPTH 24
#define SEARCH_WIDTH 96

static bool multiplies_matrices(const struct node *node)
{
    return is_contraction(node) || op_has(node->op, TRAIT_INTEGER_PRODUCT);
}

/* The search ends at these: what lies beyond belongs to another part of the model. */
static bool is_boundary(const struct node *node)
{
    return op_has(node->op, TRAIT_MEASURES) || node->op == OP_SOFTMAX || node->op == OP_CONV ||
           node->op == OP_TOP_K || node->op == OP_ARG_MAX;
}

static bool is_weight(const struct value *value)
{
    for (int depth = 0; depth < 4 && value->producer && !value->tensor; depth++) {
        enum op op = value->producer->op;
        if (op != OP_TRANSPOSE && op != OP_CAST && !op_has(op, TRAIT_QUANTIZES))
            break;
        value = node_input(value->producer, 0);
    }
    return value->tensor != NULL;
}

/* Breadth first, so that one long branch cannot use up the budget. */
struct frontier {
    const struct node *nodes[SEARCH_WIDTH];
    int depths[SEARCH_WIDTH];
    size_t count;
};

static void reach(struct frontier *frontier, const struct node *node, int depth)
{
    if (!node || is_boundary(node) || depth > SEARCH_DEPTH || frontier->count == SEARCH_WIDTH)
        return;
    for (size_t i = 0; i < frontier->count; i++)
        if (frontier->nodes[i] == node)
            return;
    frontier->depths[frontier->count] = depth;
    frontier->nodes[frontier->count++] = node;
}

bool follows_contraction(const struct value *value)
{
    struct frontier frontier = {.count = 0};
    reach(&frontier, value->producer, 0);
    for (size_t at = 0; at < frontier.count; at++) {
        const struct node *node = frontier.nodes[at];
        bool multiplies = multiplies_matrices(node);
        if (multiplies && !is_weight(node_input(node, node->op == OP_QLINEAR_MAT_MUL ? 3 : 1)))
            return true;
        for (size_t i = 0; !multiplies && i < node->input_count && i < SEARCH_WIDTH; i++)
            if (node_input(node, i))
                reach(&frontier, node_input(node, i)->producer, frontier.depths[at] + 1);
    }
    return false;
}

bool precedes_contraction(const struct node *start)
{
    struct frontier frontier = {{start}, {0}, 1};
    for (size_t at = 0; at < frontier.count; at++) {
        const struct node *node = frontier.nodes[at];
        if (multiplies_matrices(node))
            return true;
        for (size_t i = 0; i < node->output_count && i < SEARCH_WIDTH; i++) {
            const struct use *use = node->outputs[i] ? node->outputs[i]->uses : NULL;
            for (int seen = 0; use && seen < SEARCH_WIDTH; use = use->next, seen++)
                reach(&frontier, use->node, frontier.depths[at] + 1);
        }
    }
    return false;
}
