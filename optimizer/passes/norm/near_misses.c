/* Says why a norm stays spelled out, where no rule came far enough to say it. */
#include <math.h>

#include "optimizer/passes/norm/norm.h"
#include "optimizer/rewrite/trail.h"

#define MAX_LATER_FACTORS 2 /* Gamma, and the count's root. */

bool explain_epsilon(const struct match *m, struct reason *why)
{
    return decline(why, WHY_UNEXPECTED_OP,
                   "epsilon is added after the square root of %s, not before",
                   node_label(m->anchor));
}

bool explain_power(const struct match *m, struct reason *why)
{
    double power = 0;
    return !(value_scalar(match_value(m, "power"), &power) && power == 2) &&
           decline(why, WHY_CONSTANT, "%s averages a power other than the square",
                   node_label(m->anchor));
}

/* Whether the node multiplies or divides by the number of the squares, or by its root. */
static bool scales_by_count(const struct node *node, const struct node *reduction)
{
    const struct value *x = node_input(reduction, 0);
    unsigned axes = 0;
    double count = 1;
    if ((node->op != OP_MUL && node->op != OP_DIV) || !reduce_axes(reduction, &axes))
        return false;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t length = 0;
        if (axes >> axis & 1)
            count *= dim_constant(value_dim(x, axis), &length) ? (double)length : 0;
    }
    double number = 0;
    if (count < 2 ||
        !(value_scalar(node_input(node, 1), &number) || value_scalar(node_input(node, 0), &number)))
        return false;
    number = number < 1 ? 1 / number : number;
    return scalar_near(number, count, x->dtype, 2) || scalar_near(number, sqrt(count), x->dtype, 2);
}

/* Without the count, a sum of squares scales to unit length, which is no such norm. */
static bool meets_count(const struct trail *trail, const struct node *reduction)
{
    for (size_t i = 0; i < trail->count; i++)
        if (scales_by_count(trail->nodes[i], reduction))
            return true;
    const struct node *node = trail->nodes[trail->count - 1];
    for (int i = 0; i < MAX_LATER_FACTORS; i++) {
        node = value_only_reader(node->outputs[0]);
        if (!node || (node->op != OP_MUL && node->op != OP_DIV))
            return false;
        if (scales_by_count(node, reduction))
            return true;
    }
    return false;
}

/* Whether the root of the averaged squares comes to divide what was squared. */
static bool find_norm(const struct match *m, struct trail *trail, size_t *root)
{
    enum op reduction = m->root->op;
    if (!trail_to_product(m->root->outputs[0], match_value(m, "c"), trail))
        return false;
    if (reduction == OP_REDUCE_L2)
        return meets_count(trail, m->root);
    for (*root = 0; *root < trail->count; ++*root) {
        enum op op = trail->nodes[*root]->op;
        if (op == OP_SQRT || op == OP_POW || op == OP_BATCH_NORM)
            return reduction == OP_REDUCE_MEAN || reduction == OP_GLOBAL_AVERAGE_POOL ||
                   trail_has(trail, *root, OP_MUL, OP_DIV) || meets_count(trail, m->root);
    }
    return false;
}

static bool explain_norm(const struct match *m, bool centres, struct reason *why)
{
    struct trail trail;
    size_t root = 0;
    if (!find_norm(m, &trail, &root))
        return false;
    bool is_layer_norm = is_centred(match_value(m, "c"));
    for (size_t i = 0; i < trail.count; i++)
        is_layer_norm = is_layer_norm || is_centred(trail.others[i]) ||
                        (i < root && trail.nodes[i]->op == OP_SUB);
    if (is_layer_norm != centres)
        return false;
    if (m->root->op == OP_REDUCE_L2)
        return decline(why, WHY_UNEXPECTED_OP,
                       "ReduceL2 takes the root of the squares before an epsilon is added to them");
    for (size_t i = 0; i < root; i++) {
        double epsilon = 0;
        if (trail.nodes[i]->op == OP_ADD && !value_scalar(trail.others[i], &epsilon))
            return decline(why, WHY_CONSTANT, "epsilon, %s, is not a scalar constant",
                           value_label(trail.others[i]));
    }
    return decline(why, WHY_UNEXPECTED_OP,
                   "the way from this variance to %s is not just an epsilon, a root and one scale",
                   node_label(trail.nodes[trail.count - 1]));
}

bool explain_layer_norm(const struct match *m, struct reason *why)
{
    return explain_norm(m, true, why);
}

bool explain_rms_norm(const struct match *m, struct reason *why)
{
    return explain_norm(m, false, why);
}
