#include "optimizer/rewrite/verdict.h"

#include <math.h>

#include "optimizer/rewrite/right_side.h"

bool match_has_node(const struct match *m, const struct node *node)
{
    for (size_t i = 0; i < m->node_count; i++)
        if (m->nodes[i] == node)
            return true;
    return false;
}

static bool stays_inside(const struct match *m, const struct value *value, struct reason *why)
{
    if (value->pinned)
        return decline(why, WHY_SHARED_VALUE, "%s is named by an annotation", value_label(value));
    FOR_EACH_USE (use, value) {
        if (!use->node)
            return decline(why, WHY_SHARED_VALUE, "%s is also an output of a graph",
                           value_label(value));
        if (!match_has_node(m, use->node))
            return decline(why, WHY_SHARED_VALUE, "%s is also read by %s", value_label(value),
                           node_label(use->node));
    }
    return true;
}

bool match_is_needed_elsewhere(const struct match *m, const struct value *value)
{
    struct reason unused;
    return !stays_inside(m, value, &unused);
}

static bool inner_values_vanish(const struct rule *rule, const struct match *m, struct reason *why)
{
    for (size_t i = 0; i < m->node_count; i++) {
        const struct node *node = m->nodes[i];
        if (m->shareable >> i & 1 || (node == m->root && rule->keeps_outputs))
            continue;
        for (size_t at = node == m->root; at < node->output_count; at++)
            if (node->outputs[at] && !stays_inside(m, node->outputs[at], why) &&
                !(rule->gives && rule->gives(m, node->outputs[at])))
                return false;
    }
    return true;
}

static bool is_plain_multiple(const double *terms)
{
    return terms[0] == 0 && terms[2] == 0 && terms[3] == 0 &&
           isfinite(dtype_round(DTYPE_F32, terms[1]));
}

/* `reader` is the type of the node whose input the pattern is. */
static bool constants_fit(const struct pattern *pattern, const char *reader, const struct match *m,
                          struct reason *why)
{
    if (pattern->has_needed && m->scalars[pattern->scalar] != pattern->needed)
        return decline(why, WHY_CONSTANT, "%s %s is %g, need %g", m->names->items[pattern->scalar],
                       pattern->kind == PATTERN_SUM ? "term" : "factor",
                       m->scalars[pattern->scalar], pattern->needed);
    if (pattern->kind == PATTERN_MULTIPLE && !is_plain_multiple(m->polynomial))
        return decline(why, WHY_CONSTANT, "%s reads no plain multiple of %s", reader,
                       value_label(m->values[pattern->children[0]->name]));
    bool fit = true;
    for (size_t i = 0; fit && i < pattern->child_count; i++)
        fit =
            constants_fit(pattern->children[i],
                          pattern->kind == PATTERN_OP ? op_type(pattern->ops[0]) : reader, m, why);
    return fit;
}

/* A guard that sees no near miss has the last word. Otherwise the target's reason comes first. */
static bool rule_agrees(const struct parsed_rule *parsed, const struct match *m, struct reason *why)
{
    const struct pattern *right = parsed->right;
    bool agrees = !parsed->rule->guard || parsed->rule->guard(m, why);
    if (!agrees && !why->given)
        return false;
    return (!right || right_side_runs(right, m, why)) && agrees &&
           constants_fit(parsed->pattern, m->root->type, m, why) &&
           (!right || right_side_fits(right, m, why));
}

bool match_is_accepted(const struct match *m, const struct parsed_rule *parsed, struct reason *why)
{
    if (m->unsent && !parsed->rule->is_last_resort)
        return decline_unsent(why, m->unsent);
    return rule_agrees(parsed, m, why) && inner_values_vanish(parsed->rule, m, why);
}
