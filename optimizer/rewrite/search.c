#include "optimizer/rewrite/search.h"

#include <math.h>

#include "optimizer/rewrite/right_side.h"
#include "optimizer/rewrite/terms.h"

/* What remains to be matched. It is a list on the stack, so that backtracking is just returning. */
struct goal {
    const struct pattern *pattern;
    struct value *value;
    const struct goal *next;
    /* For a product or a sum whose children from `child` on are still to be paired off. */
    const struct operands *operands;
    size_t child;
    unsigned taken;

    bool shareable; /* A node further up may be shared, so what it is made of may be too. */
};

struct search {
    const struct parsed_rule *parsed;
    struct term_reader reader;
    struct reason *why;
    struct node *declined_anchor;
};

static bool is_matched(const struct match *m, const struct node *node)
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
        if (!is_matched(m, use->node))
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

static bool inner_values_vanish(const struct search *s, struct reason *why)
{
    const struct match *m = s->reader.match;
    for (size_t i = 0; i < m->node_count; i++) {
        const struct node *node = m->nodes[i];
        if (m->shareable >> i & 1 || (node == m->root && s->parsed->rule->keeps_outputs))
            continue;
        for (size_t at = node == m->root; at < node->output_count; at++)
            if (node->outputs[at] && !stays_inside(m, node->outputs[at], why))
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

static bool judge(struct search *s)
{
    const struct match *m = s->reader.match;
    struct reason why = {0};
    if ((!m->unsent || decline_unsent(&why, m->unsent)) && rule_agrees(s->parsed, m, &why) &&
        inner_values_vanish(s, &why))
        return true;
    if (why.given && !s->why->given) {
        *s->why = why;
        s->declined_anchor = m->anchor;
    }
    return false;
}

static bool solve(struct search *s, const struct goal *goal);

static bool solve_inputs(struct search *s, const struct goal *goal, const struct node *node,
                         bool swapped)
{
    const struct pattern *pattern = goal->pattern;
    struct goal inputs[MAX_CHILDREN];
    const struct goal *next = goal->next;
    for (size_t i = pattern->child_count; i--;) {
        inputs[i] = (struct goal){
            .pattern = pattern->children[i], .shareable = s->reader.shareable, .next = next};
        inputs[i].value = node_input(node, swapped ? 1 - i : i);
        if (!inputs[i].value)
            return false;
        next = &inputs[i];
    }
    return solve(s, next);
}

static bool solve_op(struct search *s, const struct goal *goal, struct value *value)
{
    struct node *node = value->producer;
    bool is_wanted = false;
    for (size_t i = 0; node && i < MAX_ALTERNATIVES && goal->pattern->ops[i]; i++)
        is_wanted = is_wanted || node->op == goal->pattern->ops[i];
    if (!is_wanted || node->outputs[0] != value || !terms_add_node(&s->reader, node))
        return false;
    if (goal->pattern->is_anchor)
        s->reader.match->anchor = node;
    bool shareable = s->reader.shareable;
    if (solve_inputs(s, goal, node, false))
        return true;
    s->reader.shareable = shareable;
    return op_has(node->op, TRAIT_COMMUTES) && goal->pattern->child_count == 2 &&
           solve_inputs(s, goal, node, true);
}

static bool solve_pairing(struct search *s, const struct goal *goal)
{
    const struct operands *operands = goal->operands;
    if (goal->child == operands->count)
        return solve(s, goal->next);
    const struct pattern *child = goal->pattern->children[goal->child];
    for (size_t i = 0; i < operands->count; i++) {
        if (goal->taken >> i & 1 || operands->exponents[i] != child->exponent)
            continue;
        struct goal rest = *goal;
        rest.child++;
        rest.taken |= 1U << i;
        struct goal pair = {.pattern = child,
                            .value = operands->values[i],
                            .shareable = goal->shareable,
                            .next = &rest};
        if (solve(s, &pair))
            return true;
    }
    return false;
}

static bool solve_group(struct search *s, const struct goal *goal)
{
    const struct pattern *pattern = goal->pattern;
    bool is_product = pattern->kind == PATTERN_PRODUCT;
    struct operands operands;
    if (!(is_product ? terms_read_product : terms_read_sum)(&s->reader, goal->value, &operands) ||
        operands.count != pattern->child_count)
        return false;
    if (pattern->scalar != NO_NAME)
        s->reader.match->scalars[pattern->scalar] = operands.scalar;
    else if (operands.scalar != is_product)
        return false;
    struct goal pairing = *goal;
    pairing.operands = &operands;
    pairing.shareable = s->reader.shareable;
    return solve_pairing(s, &pairing);
}

static bool wants_conversion(const struct pattern *pattern)
{
    return pattern->ops[0] == OP_CAST || pattern->ops[0] == OP_IDENTITY;
}

static bool bind(struct match *m, int name, struct value *value)
{
    if (name == NO_NAME)
        return true;
    if (!m->values[name])
        m->values[name] = value;
    return m->values[name] == value;
}

static bool solve_value(struct search *s, const struct goal *goal)
{
    const struct pattern *pattern = goal->pattern;
    struct match *m = s->reader.match;
    s->reader.shareable = goal->shareable || pattern->may_be_shared;
    if (pattern->kind == PATTERN_OP) {
        struct value *value =
            wants_conversion(pattern) ? goal->value : terms_skip(&s->reader, goal->value);
        return value && bind(m, pattern->name, value) && solve_op(s, goal, value);
    }
    if (!bind(m, pattern->name, terms_strip(&s->reader, goal->value)))
        return false;
    if ((pattern->kind == PATTERN_POLYNOMIAL || pattern->kind == PATTERN_MULTIPLE) &&
        !terms_read_polynomial(&s->reader, goal->value, m->values[pattern->children[0]->name],
                               m->polynomial))
        return false;
    if (pattern->kind == PATTERN_MULTIPLE)
        m->scalars[pattern->scalar] = m->polynomial[1];
    bool is_group = pattern->kind == PATTERN_PRODUCT || pattern->kind == PATTERN_SUM;
    return is_group ? solve_group(s, goal) : solve(s, goal->next);
}

/* On failure the match is as it was. Scalars need no undoing: a fit overwrites them all. */
static bool solve(struct search *s, const struct goal *goal)
{
    if (!goal)
        return judge(s);
    if (goal->operands)
        return solve_pairing(s, goal);
    struct match *m = s->reader.match;
    int name = goal->pattern->name;
    struct value *bound = name == NO_NAME ? NULL : m->values[name];
    size_t node_count = m->node_count;
    uint64_t shareable = m->shareable;
    int scalar_rank = m->scalar_rank;
    const struct value *unsent = m->unsent;
    if (solve_value(s, goal))
        return true;
    if (name != NO_NAME)
        m->values[name] = bound;
    m->node_count = node_count;
    m->shareable = shareable;
    m->scalar_rank = scalar_rank;
    m->unsent = unsent;
    return false;
}

bool match_search(struct match *m, const struct parsed_rule *parsed, struct reason *why)
{
    struct search s = {.parsed = parsed, .why = why};
    s.reader = (struct term_reader){.match = m, .through_casts = parsed->rule->through_casts};
    const struct goal goal = {.pattern = parsed->pattern, .value = m->root->outputs[0]};
    m->anchor = m->root;
    if (solve(&s, &goal))
        return true;
    /*
     * A shared product is more often an operand, as x is in x*x, than a part of the pattern. So it
     * is opened up only in a second attempt.
     */
    s.reader.through_shared = true;
    if (s.reader.stopped_at_shared && solve(&s, &goal))
        return true;
    m->anchor = s.declined_anchor;
    return false;
}
