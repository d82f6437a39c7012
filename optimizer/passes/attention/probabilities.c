/* Reads forwards from the Softmax to the contraction with the values. */
#include "optimizer/passes/attention/attention.h"

/* Where(IsNaN(p), 0, p), which exporters add for rows that are all minus infinity. */
static struct node *nan_guard_of(const struct value *p)
{
    FOR_EACH_USE (use, p) {
        struct node *node = use->node;
        const struct node *test =
            node && node->op == OP_WHERE ? value_made_by(node_input(node, 0), OP_IS_NAN) : NULL;
        double zero = 1;
        if (test && node_input(test, 0) == p && node_input(node, 2) == p &&
            value_scalar(node_input(node, 1), &zero) && zero == 0 &&
            value_same_shape(p, node->outputs[0]))
            return node;
    }
    return NULL;
}

static bool passes_probabilities_on(const struct attention *a, const struct node *node,
                                    const struct value *p)
{
    const struct value *result = node_output(node, 0);
    if (node_input(node, 0) != p || !result)
        return false;
    if (attention_sees_through(a, node))
        return true;
    if (op_has(node->op, TRAIT_RESHAPES))
        return dim_equal(value_dim(p, -1), value_dim(result, -1));
    return node->op == OP_IDENTITY || (node->op == OP_CAST && dtype_is_float(result->dtype));
}

/* The reader that leads on. Whether there are others is judged once the whole block is known. */
static struct node *next_reader(const struct attention *a, const struct value *p)
{
    struct node *fallback = NULL;
    FOR_EACH_USE (use, p) {
        struct node *node = use->node;
        if (!node || is_shape_use(use) || !precedes_contraction(node))
            continue;
        if (node->graph == p->graph &&
            (is_contraction(node) || passes_probabilities_on(a, node, p)))
            return node;
        fallback = node;
    }
    return fallback;
}

bool read_probabilities(struct attention *a, struct reason *why)
{
    struct value *p = a->softmax->outputs[0];
    while (attention_add_inner(a, p)) {
        struct node *node = nan_guard_of(p);
        if (node && node->graph == p->graph && attention_add_inner(a, node_input(node, 0))) {
            a->is_guarded = true;
            p = node->outputs[0];
            continue;
        }
        node = next_reader(a, p);
        if (node && node->graph == p->graph && is_contraction(node)) {
            a->mixing = node;
            a->probabilities = p;
            return true;
        }
        if (!node || node->graph != p->graph || !passes_probabilities_on(a, node, p)) {
            p = node && node_output(node, 0) ? node->outputs[0] : p;
            break;
        }
        p = node->outputs[0];
    }
    return decline(why, WHY_UNEXPECTED_OP,
                   "%s (%s) is between the Softmax and its product with the values",
                   node_label(p->producer), p->producer->type);
}
