/*
 * Finds the selections that a graph writes as arithmetic, and makes each a fill:
 *
 *     scores * m + (1 - m) * fill    replaces the scores where m is 0
 *     probabilities * m              gives zeros to a query that sees no key, if m hides the keys
 *
 * Both hold only if m is 0 or 1 and agrees with the other masks, which is proved by cases.
 */
#include <float.h>
#include <math.h>

#include "optimizer/passes/attention/cases.h"

/* A proof may split at one of the first few bools that the mask is made from, or else at an input.
 */
#define MAX_BOOL_SPLITS 6
#define MAX_STRIPPED 8

/* That `selector` leaves a key alone where the `steps` show it, and fills where they hide it. */
struct claim {
    const struct attention *a;
    const struct mask_step *selector, *steps;
    size_t step_count;
};

/* The bias that the steps give in each of the two outcomes. Its bounds cross if there is none. */
struct outcomes {
    struct element kept, filled;
};

struct proof_case {
    const struct claim *claim;
    struct shape index;
    struct element_probe probe;
};

static struct element operand_in(struct proof_case *c, const struct mask_step *step)
{
    struct shape index = frame_unturn(&step->frame, c->index);
    return step->operand ? probe_broadcast(&c->probe, step->operand, step->frame.value, &index)
                         : element_unknown();
}

static struct element bias_in(struct proof_case *c)
{
    struct element bias = element_of_real(0);
    for (size_t i = 0; i < c->claim->step_count; i++)
        bias = step_apply(&c->claim->steps[i], bias, operand_in(c, &c->claim->steps[i]));
    return bias;
}

static bool add_case(struct proof_case *c, struct outcomes *outcomes)
{
    struct element mask = operand_in(c, c->claim->selector);
    if (mask.lowest != mask.highest || (mask.lowest != 0 && mask.lowest != 1))
        return false;
    bool fills = (mask.lowest != 0) == c->claim->selector->fills_on;
    struct element *outcome = fills ? &outcomes->filled : &outcomes->kept;
    struct element bias = bias_in(c);
    *outcome = element_union(*outcome, bias);
    return fills ? is_hiding(bias) : bias.lowest > HIDING_SCORE / 2;
}

static bool split_at_bool(struct proof_case *c, int skips, struct outcomes *outcomes)
{
    for (int guess = 0; guess < 2; guess++) {
        c->probe = (struct element_probe){
            .steps_left = PROBE_STEPS, .guesses_early = true, .skips = skips, .guess = guess};
        if (!add_case(c, outcomes))
            return false;
    }
    return true;
}

static bool add_input_case(struct proof_case *c, const struct position *at, double lowest,
                           double highest, struct outcomes *outcomes)
{
    c->probe = probe_at(c->claim->a, at, element_between(lowest, highest));
    return add_case(c, outcomes);
}

/* Only a padding mask is promised to be 0 or 1. It is one if a 2 would outweigh every other key. */
static bool split_at_input(struct proof_case *c, const struct position *at,
                           struct outcomes *outcomes)
{
    if (!add_input_case(c, at, 0, 0, outcomes) || !add_input_case(c, at, 1, 1, outcomes))
        return false;
    double least = c->probe.input && dtype_is_float(c->probe.input->dtype) ? DBL_TRUE_MIN : 1;
    c->probe = probe_at(c->claim->a, at, element_of_real(2));
    operand_in(c, c->claim->selector);
    return bias_in(c).lowest >= -HIDING_SCORE ||
           (add_input_case(c, at, least, DBL_MAX, outcomes) &&
            add_input_case(c, at, -DBL_MAX, -least, outcomes));
}

static bool prove_at(const struct claim *claim, const struct position *at,
                     struct outcomes *outcomes)
{
    const struct frame *frame = &claim->selector->frame;
    struct proof_case c = {claim, frame_turn(frame, probe_any_index(frame->value)), {0}};
    c.index.dims[c.index.rank - 1] = at->key;
    if (dim_equal(frame_dim(frame, -2), claim->a->queries))
        c.index.dims[c.index.rank - 2] = at->query;
    for (int split = 0; split <= MAX_BOOL_SPLITS; split++) {
        struct outcomes found = *outcomes;
        if (split < MAX_BOOL_SPLITS ? split_at_bool(&c, split, &found)
                                    : split_at_input(&c, at, &found)) {
            *outcomes = found;
            return true;
        }
    }
    return false;
}

static bool prove(const struct claim *claim, struct outcomes *outcomes)
{
    struct shape shape = frame_shape(&claim->selector->frame);
    for (size_t i = 0; i < claim->step_count; i++) {
        struct shape other = frame_shape(&claim->steps[i].frame);
        if (!shape_equal(&shape, &other))
            return false;
    }
    struct positions at = positions_of(claim->a);
    outcomes->kept = outcomes->filled = (struct element){dim_unknown(), INFINITY, -INFINITY};
    return shape.rank > 0 && prove_at(claim, &at.past, outcomes) &&
           prove_at(claim, &at.future, outcomes);
}

/* The smallest value that broadcasts to the same numbers. */
static struct value *at_its_smallest(struct value *mask)
{
    for (int i = 0; i < MAX_STRIPPED && mask->producer; i++) {
        const struct node *node = mask->producer;
        struct value *first = node_input(node, 0);
        if (node->op == OP_AND && holds_only(first, 1))
            mask = node_input(node, 1);
        else if (node->op == OP_EXPAND || (node->op == OP_CAST && first->dtype == DTYPE_BOOL) ||
                 (node->op == OP_AND && holds_only(node_input(node, 1), 1)))
            mask = first;
        else
            break;
    }
    return mask;
}

/* Makes one fill of the product at `index` and the sum that follows it. */
static bool merge_product(struct attention *a, size_t index)
{
    struct mask_step *step = &a->steps[index];
    struct outcomes bias;
    step->operand = at_its_smallest(step->operand);
    if (index + 1 == a->step_count || step[1].kind != STEP_ADD ||
        !prove(&(struct claim){a, step, step + 1, 1}, &bias) || !is_negligible(bias.kept) ||
        bias.filled.lowest < bias.filled.highest)
        return false;
    /* If it fills no key, any number will do. */
    step->number = fmin(bias.filled.lowest, HIDING_SCORE);
    step->kind = STEP_FILL;
    step->frame = step[1].frame;
    a->step_count--;
    for (size_t i = index + 1; i < a->step_count; i++)
        a->steps[i] = a->steps[i + 1];
    return true;
}

static bool merge_clearing(struct attention *a)
{
    struct mask_step *step = &a->clearing;
    struct outcomes bias;
    bool selects = value_made_by(step->frame.value, OP_WHERE);
    if (holds_only(step->operand, !step->fills_on))
        return true;
    step->operand = at_its_smallest(step->operand);
    if (a->step_count == MAX_MASK_STEPS ||
        !prove(&(struct claim){a, step, a->steps, a->step_count}, &bias))
        return false;
    /* A row of minus infinity has become NaN, which a product does not clear. */
    if (!selects && !a->is_guarded && bias.filled.lowest == -INFINITY)
        return bias.filled.highest == -INFINITY;
    a->step_count = is_negligible(bias.kept) ? 0 : a->step_count;
    a->steps[a->step_count++] = *step;
    a->is_guarded = true;
    return true;
}

bool read_selections(struct attention *a, struct reason *why)
{
    for (size_t i = 0; i < a->step_count; i++) {
        const struct value *mask = a->steps[i].operand;
        if (a->steps[i].kind == STEP_PRODUCT && !merge_product(a, i))
            return decline(why, WHY_CONSTANT,
                           "the scores are multiplied by %s, which is not proved to be 1 where "
                           "they are kept and 0 where a fill is added",
                           value_label(mask));
    }
    const struct value *mask = a->clearing.operand;
    if (mask && !merge_clearing(a))
        return decline(why, WHY_CONSTANT,
                       "the probabilities are masked by %s, which is not proved to clear the "
                       "hidden keys and leave the others as they are",
                       value_label(mask));
    while (a->sink.operand && value_made_by(a->sink.operand, OP_EXPAND))
        a->sink.operand = node_input(a->sink.operand->producer, 0);
    return true;
}
