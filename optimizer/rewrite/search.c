#include "optimizer/rewrite/search.h"

#include <math.h>

#include "optimizer/rewrite/clamps.h"
#include "optimizer/rewrite/means.h"
#include "optimizer/rewrite/polynomials.h"
#include "optimizer/rewrite/verdict.h"

/* What remains to be matched. It is a list on the stack, so that backtracking is just returning. */
struct goal {
    const struct pattern *pattern;
    struct term term; /* What the pattern must equal. */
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

static bool judge(struct search *s)
{
    const struct match *m = s->reader.match;
    struct reason why = {0};
    if (match_is_accepted(m, s->parsed, &why))
        return true;
    if (why.given && !s->why->given) {
        *s->why = why;
        s->declined_anchor = m->anchor;
    }
    return false;
}

static bool solve(struct search *s, const struct goal *goal);

/* The goal's one child against a term, and then what remains. */
static bool solve_child(struct search *s, const struct goal *goal, size_t child, struct term term)
{
    bool shareable = s->reader.shareable;
    const struct goal inner = {.pattern = goal->pattern->children[child],
                               .term = term,
                               .shareable = shareable,
                               .next = goal->next};
    if (solve(s, &inner))
        return true;
    s->reader.shareable = shareable;
    return false;
}

static bool solve_inputs(struct search *s, const struct goal *goal, const struct node *node,
                         bool swapped)
{
    const struct pattern *pattern = goal->pattern;
    struct goal inputs[MAX_CHILDREN];
    const struct goal *next = goal->next;
    for (size_t i = pattern->child_count; i--;) {
        size_t at = swapped ? 1 - i : i;
        double factor = pattern->kind == PATTERN_ADDITION ? terms_weight(node, at) : 1;
        inputs[i] = (struct goal){.pattern = pattern->children[i],
                                  .term = term_of(node_input(node, at), factor),
                                  .shareable = s->reader.shareable,
                                  .next = next};
        if (!inputs[i].term.value)
            return false;
        next = &inputs[i];
    }
    return solve(s, next);
}

static bool is_wanted(const struct pattern *pattern, enum op op)
{
    for (size_t i = 0; i < MAX_ALTERNATIVES && pattern->ops[i]; i++)
        if (pattern->ops[i] == op)
            return true;
    return false;
}

static bool take_node(struct search *s, const struct pattern *pattern, struct node *node)
{
    if (pattern->is_anchor)
        s->reader.match->anchor = node;
    return terms_add_node(&s->reader, node);
}

static bool solve_op(struct search *s, const struct goal *goal, struct term term)
{
    const struct pattern *pattern = goal->pattern;
    struct node *node = term.value->producer;
    bool is_addition = pattern->kind == PATTERN_ADDITION;
    if (!node || !is_wanted(pattern, term.guise == GUISE_ERF ? OP_ERF : node->op) ||
        (is_addition && node->input_count != 2) || node->outputs[0] != term.value ||
        !take_node(s, pattern, node))
        return false;
    bool shareable = s->reader.shareable;
    if (solve_inputs(s, goal, node, false))
        return true;
    s->reader.shareable = shareable;
    return (is_addition || op_has(node->op, TRAIT_COMMUTES)) && pattern->child_count == 2 &&
           solve_inputs(s, goal, node, true);
}

/* 1 + Exp(z) is the reciprocal of Sigmoid(-z). */
static bool solve_sigmoid(struct search *s, const struct goal *goal, struct value *reciprocal)
{
    struct operands sum;
    if (!terms_read_sum(&s->reader, term_of(reciprocal, 1), &sum) || sum.scalar != 1 ||
        sum.count != 1 || sum.terms[0].factor != 1)
        return false;
    struct node *node = value_made_by(terms_skip(&s->reader, sum.terms[0].value), OP_EXP);
    return node && take_node(s, goal->pattern, node) &&
           solve_child(s, goal, 0, term_of(node_input(node, 0), -1));
}

static bool solve_mean(struct search *s, const struct goal *goal, struct value *value)
{
    struct mean mean;
    if (!mean_read(&s->reader, value, &mean))
        return false;
    do {
        if (goal->pattern->name != NO_NAME)
            s->reader.match->means[goal->pattern->name] = mean.averaging;
        if (take_node(s, goal->pattern, mean.reduction) && solve_child(s, goal, 0, mean.averaged))
            return true;
    } while (mean_step_back(&s->reader, &mean));
    return false;
}

static bool solve_clamp(struct search *s, const struct goal *goal, struct value *value)
{
    struct match *m = s->reader.match;
    struct bounds before = m->bounds;
    struct value *input = clamps_read(&s->reader, value, &m->bounds);
    if (input && take_node(s, goal->pattern, value->producer) &&
        solve_child(s, goal, 0, term_of(input, 1)))
        return true;
    m->bounds = before;
    return false;
}

static bool solve_pairing(struct search *s, const struct goal *goal)
{
    const struct operands *operands = goal->operands;
    if (goal->child == operands->count)
        return solve(s, goal->next);
    const struct pattern *child = goal->pattern->children[goal->child];
    bool is_sigmoid = child->ops[0] == OP_SIGMOID && child->child_count == 1;
    for (size_t i = 0; i < operands->count; i++) {
        struct term term = operands->terms[i];
        if (goal->taken >> i & 1 ||
            (term.power != child->exponent && !(is_sigmoid && term.power == -child->exponent)))
            continue;
        if (term.power != child->exponent)
            term.guise = GUISE_SIGMOID;
        term.power = 1;
        struct goal rest = *goal;
        rest.child++;
        rest.taken |= 1U << i;
        struct goal pair = {
            .pattern = child, .term = term, .shareable = goal->shareable, .next = &rest};
        if (solve(s, &pair))
            return true;
    }
    return false;
}

static bool solve_group(struct search *s, const struct goal *goal, struct term term)
{
    const struct pattern *pattern = goal->pattern;
    bool is_product = pattern->kind == PATTERN_PRODUCT;
    struct operands operands;
    if (!(is_product ? terms_read_product : terms_read_sum)(&s->reader, term, &operands) ||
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

static bool solve_polynomial(struct search *s, const struct goal *goal, struct term term)
{
    struct match *m = s->reader.match;
    struct value **x = &m->values[goal->pattern->children[0]->name];
    struct value *bound = *x;
    if (!bound)
        *x = polynomials_find_variable(&s->reader, term.value);
    if (polynomials_read(&s->reader, term, *x, m->polynomial)) {
        if (goal->pattern->kind == PATTERN_MULTIPLE)
            m->scalars[goal->pattern->scalar] = m->polynomial[1];
        if (solve(s, goal->next))
            return true;
    }
    *x = bound;
    return false;
}

static bool solve_either(struct search *s, const struct goal *goal, struct term term)
{
    for (size_t i = 0; i < goal->pattern->child_count; i++)
        if (solve_child(s, goal, i, term))
            return true;
    return false;
}

static bool bind(struct match *m, int name, struct value *value)
{
    if (name == NO_NAME)
        return true;
    if (!m->values[name])
        m->values[name] = value;
    return m->values[name] == value;
}

/* Leaves in the term only what the pattern can take in. A name needs a value of the graph. */
static bool settle_term(struct search *s, const struct pattern *pattern, struct term *term)
{
    enum pattern_kind kind = pattern->name == NO_NAME ? pattern->kind : PATTERN_VALUE;
    if (pattern->is_negated)
        term->factor = -term->factor;
    if (kind == PATTERN_PRODUCT || kind == PATTERN_EITHER)
        return true;
    if (term->power != 1 || (term->guise && (kind != PATTERN_OP || term->factor != 1)))
        return false;
    if (term->factor != 1 && kind != PATTERN_SUM && kind != PATTERN_POLYNOMIAL &&
        kind != PATTERN_MULTIPLE)
        *term = term_of(terms_unscale(&s->reader, term->value, term->factor), 1);
    return term->value;
}

static bool solve_value(struct search *s, const struct goal *goal)
{
    const struct pattern *pattern = goal->pattern;
    struct term term = goal->term;
    s->reader.shareable = goal->shareable || pattern->may_be_shared;
    if (!settle_term(s, pattern, &term))
        return false;
    enum op op = pattern->ops[0];
    if (op && op != OP_CAST && op != OP_IDENTITY)
        term.value = terms_skip(&s->reader, term.value);
    if (!term.value || !bind(s->reader.match, pattern->name,
                             op ? term.value : terms_strip(&s->reader, term.value)))
        return false;
    switch (pattern->kind) {
    case PATTERN_OP:
    case PATTERN_ADDITION:
        return term.guise == GUISE_SIGMOID ? solve_sigmoid(s, goal, term.value)
                                           : solve_op(s, goal, term);
    case PATTERN_PRODUCT:
    case PATTERN_SUM:
        return solve_group(s, goal, term);
    case PATTERN_POLYNOMIAL:
    case PATTERN_MULTIPLE:
        return solve_polynomial(s, goal, term);
    case PATTERN_MEAN:
        return solve_mean(s, goal, term.value);
    case PATTERN_CLAMP:
        return solve_clamp(s, goal, term.value);
    case PATTERN_EITHER:
        return solve_either(s, goal, term);
    default:
        return solve(s, goal->next);
    }
}

/* On failure the match is as it was. */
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
    if (goal->pattern->scalar != NO_NAME)
        m->scalars[goal->pattern->scalar] = 1;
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
    const struct goal goal = {.pattern = parsed->pattern, .term = term_of(m->root->outputs[0], 1)};
    for (int i = 0; i < parsed->names.count; i++)
        m->scalars[i] = 1;
    m->bounds = (struct bounds){-INFINITY, INFINITY};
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
