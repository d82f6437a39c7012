/* Says why a norm stays spelled out, where no rule came far enough to say it. */
#include "optimizer/passes/norm/norm.h"
#include "optimizer/rewrite/trail.h"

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

/* Whether the root of the reduced squares comes to divide what was squared. */
static bool find_norm(const struct match *m, struct trail *trail, size_t *root)
{
    if (!trail_to_product(m->root->outputs[0], match_value(m, "c"), trail))
        return false;
    for (*root = 0; *root < trail->count; ++*root) {
        enum op op = trail->nodes[*root]->op;
        if (op != OP_SQRT && op != OP_POW && op != OP_BATCH_NORM)
            continue;
        /* A sum that is never divided by a count scales to unit length, which is no such norm. */
        return m->root->op == OP_REDUCE_MEAN || m->root->op == OP_GLOBAL_AVERAGE_POOL ||
               trail_has(trail, *root, OP_MUL, OP_DIV);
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
