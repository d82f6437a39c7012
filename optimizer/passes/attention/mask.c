/*
 * Proves the structure of the bias by cases: for a key in a query's past, for one in its future,
 * and for each thing that an input mask may say about the key.
 */
#include <float.h>
#include <math.h>

#include "optimizer/passes/attention/cases.h"
#include "optimizer/passes/attention/plan.h"

#define MAX_INPUTS_SEEN 256
#define MAX_ALIKE_INPUTS 4

struct prover {
    const struct attention *a;
    bool masks_are_binary;
    const struct value *input, *first_input;

    /* Of the last evaluation. */
    bool replaces_score, reads_key;

    /* Whether to leave out added terms about which nothing is known, such as a position table. */
    bool skips_unknown;

    /* By whether the key is real: its bias if the last mild step leaves it alone, and if not. */
    const struct mask_step *mild;
    struct element kept[2], replaced[2];
};

static struct shape index_in(const struct attention *a, const struct frame *frame,
                             const struct position *at)
{
    struct shape index = shape_of_rank(frame_rank(frame));
    /* The other axes stay unknown, so what is proved holds along them. */
    bool has_query_axis = index.rank >= 2 && dim_equal(frame_dim(frame, -2), a->queries);
    /* Without that axis the first may count queries, and a mask along it is no key mask. */
    if (has_query_axis && index.rank > 2 &&
        dim_equal(frame_dim(frame, 0), frame_dim(&a->steps[0].frame, 0)))
        index.dims[0] = at->batch;
    if (has_query_axis)
        index.dims[index.rank - 2] = at->query;
    if (index.rank >= 1)
        index.dims[index.rank - 1] = at->key;
    return frame_unturn(frame, index);
}

static struct element after_step(struct prover *p, const struct mask_step *step,
                                 struct element bias, struct element operand)
{
    if (step->kind == STEP_FLOOR)
        p->replaces_score |= bias.highest < step->number;
    if (step->kind == STEP_FILL && operand.lowest == operand.highest)
        p->replaces_score |= (operand.lowest != 0) == step->fills_on;
    return step_apply(step, bias, operand);
}

static bool is_zero(struct element bias)
{
    return bias.lowest == 0 && bias.highest == 0;
}

/* Follows a key that the mild steps leave alone, and one that they replace, to the end. */
static void follow_both(struct prover *p, const struct element *operands, bool is_real)
{
    const struct attention *a = p->a;
    struct element kept = element_of_real(0);
    struct element replaced = element_unknown();
    for (size_t i = 0; i < a->step_count; i++) {
        const struct mask_step *step = &a->steps[i];
        struct element operand = operands[i];
        if (!step_is_mild(a, step)) {
            kept = after_step(p, step, kept, operand);
            replaced = after_step(p, step, replaced, operand);
            continue;
        }
        bool is_sure = step->kind == STEP_FILL && operand.lowest == operand.highest;
        bool fills = (operand.lowest != 0) == step->fills_on;
        p->mild = step;
        kept = is_sure && fills ? element_unknown() : kept;
        replaced = is_sure && !fills ? replaced : element_of_real(step->number);
    }
    p->kept[is_real] = kept;
    p->replaced[is_real] = replaced;
}

/* The bias where an input mask says `supposed` about the key. */
static struct element suppose(struct prover *p, const struct position *at, struct element supposed)
{
    const struct attention *a = p->a;
    struct element_probe probe = probe_at(a, at, supposed);
    probe.input = p->input;
    probe.first_input = p->first_input;
    struct element operands[MAX_MASK_STEPS] = {0};
    struct element bias = element_of_real(0);
    for (size_t i = 0; i < a->step_count; i++) {
        const struct mask_step *step = &a->steps[i];
        struct shape index = index_in(a, &step->frame, at);
        operands[i] = step->operand
                          ? probe_broadcast(&probe, step->operand, step->frame.value, &index)
                          : bias;
        if (p->skips_unknown && step->kind == STEP_ADD && isinf(operands[i].highest))
            operands[i] = element_of_real(0);
    }
    follow_both(p, operands, !is_zero(supposed));
    p->replaces_score = false;
    for (size_t i = 0; i < a->step_count; i++)
        bias = after_step(p, &a->steps[i], bias, operands[i]);
    p->input = probe.input;
    p->first_input = probe.first_input;
    p->reads_key = probe.has_place && dim_equal(probe.place[1], at->key);
    return bias;
}

static bool may_hold_other_numbers(const struct prover *p)
{
    return p->input && p->input->dtype != DTYPE_BOOL;
}

/* The bias over all that a mask may say about a key that it keeps. */
static struct element if_kept(struct prover *p, const struct position *at)
{
    struct element bias = suppose(p, at, element_of_real(1));
    if (p->masks_are_binary || !may_hold_other_numbers(p))
        return bias;
    double least = dtype_is_float(p->input->dtype) ? DBL_TRUE_MIN : 1;
    return element_union(suppose(p, at, element_between(least, DBL_MAX)),
                         suppose(p, at, element_between(-DBL_MAX, -least)));
}

static struct element whatever_the_mask(struct prover *p, const struct position *at)
{
    struct element kept = if_kept(p, at);
    return element_union(kept, suppose(p, at, element_of_real(0)));
}

/* An input is no padding mask if a 2 in it gives a bias that someone could mean, as a count does.
 */
static bool is_padding_mask(struct prover *p, const struct position *at)
{
    if (!may_hold_other_numbers(p))
        return true;
    struct element two = suppose(p, at, element_of_real(2));
    return is_negligible(two) || is_hiding(two) || two.lowest >= -HIDING_SCORE;
}

static void prove_padding(struct prover *p, const struct positions *at, struct mask_facts *facts)
{
    const struct position *rest = facts->hides_future ? &at->past : &at->any;
    struct element kept = if_kept(p, rest);
    if (!is_negligible(kept))
        return;
    facts->is_nearly = !is_zero(kept);
    struct element dropped = suppose(p, rest, element_of_real(0));
    if (is_negligible(dropped))
        facts->rest = REST_ZERO;
    if (!is_hiding(dropped) || dropped.lowest != dropped.highest)
        return;
    double padding = dropped.highest;
    facts->padding =
        isinf(padding) ? padding : fmax(p->replaces_score ? -INFINITY : padding, ABSORBING_SCORE);
    facts->is_right_padded = p->reads_key;
    facts->future_stays_hidden =
        isinf(padding) ? p->a->is_guarded
                       : suppose(p, &at->future, element_of_real(0)).highest < 1.5 * padding;
    if (is_padding_mask(p, rest))
        facts->rest = REST_PADDING;
}

static struct mask_facts prove(struct prover *p)
{
    const struct attention *a = p->a;
    struct positions at = positions_of(a);
    bool has_own_key = dim_at_most(a->queries, a->keys);
    struct mask_facts facts = {.lowest = whatever_the_mask(p, &at.any).lowest};
    facts.hides_future = has_own_key && is_hiding(whatever_the_mask(p, &at.future));
    facts.sees_a_key = facts.lowest > HIDING_SCORE ||
                       (has_own_key && whatever_the_mask(p, &at.own).lowest > HIDING_SCORE);
    prove_padding(p, &at, &facts);
    facts.future_stays_hidden =
        facts.sees_a_key || (facts.rest == REST_PADDING && facts.future_stays_hidden);
    return facts;
}

/* Supposes the first few inputs of this rank to have `length` on an axis, where it is so named. */
static void suppose_alike(const struct graph *graph, int rank, int axis, struct dim length)
{
    int left = MAX_ALIKE_INPUTS;
    for (size_t i = 0; i < graph->inputs.count && i < MAX_INPUTS_SEEN && left; i++) {
        const struct value *input = graph->inputs.items[i].value;
        if (input->rank == rank && dim_named_alike(value_dim(input, axis), length)) {
            dims_suppose(graph->model->dims, value_dim(input, axis), length);
            left--;
        }
    }
}

/* A mask with a column for each key fits the ids, the positions and the first layer's cache too. */
static void suppose_mask_fits(const struct attention *a, const struct value *mask)
{
    suppose_alike(mask->graph, 2, 0, value_dim(mask, 0));
    suppose_alike(mask->graph, 2, 1, a->queries);
    suppose_alike(mask->graph, 4, 2, dim_sub(a->keys, a->queries));
}

/* The promise is about the padding mask alone, so it counts only if the input turns out to be that.
 */
static void prove_with_right_padding(const struct attention *a, const struct value *mask,
                                     struct mask_facts *facts)
{
    struct dims *dims = mask->graph->model->dims;
    struct prover prover = {a, .masks_are_binary = true, .input = mask};
    const struct graph *scope = dims_suppose(dims, value_dim(mask, 1), a->keys);
    suppose_mask_fits(a, mask);
    struct mask_facts assumed = prove(&prover);
    dims_enter(dims, scope, false);
    if (assumed.rest != REST_PADDING || !assumed.is_right_padded)
        return;
    /* A real token sees the first key, and the caller ignores the others. */
    *facts = assumed;
    facts->columns = value_dim(mask, 1);
    facts->sees_a_key = facts->future_stays_hidden = facts->hides_future;
}

/*
 * The mild step that gives a key about what another one gets on top of its score, or NULL. Where
 * every real token sees a key, only a sample that is all padding has to come out right.
 */
static const struct mask_step *rival_of(const struct attention *a, bool is_padding)
{
    struct prover p = {a, .masks_are_binary = true, .skips_unknown = true};
    struct dims *dims = a->softmax->graph->model->dims;
    /* A single key that the mask repeats has one score, whatever is done to it. */
    const struct graph *scope =
        dims_suppose(dims, a->keys,
                     value_dim(a->key_input.value, a->key_input.axes[frame_rank(&a->product) - 2]));
    struct positions at = positions_of(a);
    bool real_tokens_see = is_padding || (dim_at_most(a->queries, a->keys) &&
                                          if_kept(&p, &at.own).lowest > HIDING_SCORE);
    whatever_the_mask(&p, &at.any);
    dims_enter(dims, scope, false);
    if (!p.mild || -p.mild->number * dtype_rounding(p.mild->dtype) >= COARSE_ROUNDING)
        return NULL;
    for (int pair = 0; pair < (real_tokens_see ? 1 : 4); pair++)
        if (fabs(p.kept[pair / 2].lowest - p.replaced[pair % 2].highest) < -HIDING_SCORE / 2)
            return p.mild;
    return NULL;
}

/* Of a sink without known bounds, as of any score, it is promised that it is far from that. */
static bool may_be_hidden(const struct mask_step *sink)
{
    struct element bounds = any_element_of(sink->operand);
    return bounds.highest < dtype_largest(sink->dtype) &&
           bounds.lowest * sink->number <= HIDING_SCORE / 2;
}

bool mask_analyze(struct site *site, struct reason *why)
{
    const struct attention *a = &site->a;
    site->mask = (struct mask_facts){.rest = REST_ZERO, .sees_a_key = true};
    if (!a->step_count)
        return true;
    /* Only a padding mask is promised to hold nothing but 0 and 1. */
    struct prover prover = {a, .masks_are_binary =
                                   target_allows(site->context, FORM_KEY_MASK_FOR_NUMBERS)};
    site->mask = prove(&prover);
    if (prover.masks_are_binary && site->mask.rest != REST_PADDING &&
        may_hold_other_numbers(&prover)) {
        prover.masks_are_binary = false;
        site->mask = prove(&prover);
    }
    site->mask.is_right_padded = false;
    if (prover.first_input && !dim_is(value_dim(prover.first_input, 1), 1) &&
        site_assumes(site, ASSUME_RIGHT_PADDING))
        prove_with_right_padding(a, prover.first_input, &site->mask);
    if (a->sink.operand && a->step_count && may_be_hidden(&a->sink))
        return decline(why, WHY_CONSTANT, "a sink in %s may be as low as a hidden key's score",
                       value_label(a->sink.operand));
    /* A sink takes all the weight of a query that sees no other key. */
    if (a->sink.operand)
        site->mask.sees_a_key = site->mask.future_stays_hidden = true;
    const struct mask_step *rival = site->mask.sees_a_key || !steps_have_mild_fill(a)
                                        ? NULL
                                        : rival_of(a, site->mask.rest == REST_PADDING);
    if (!rival)
        return true;
    return decline(why, WHY_CONSTANT,
                   "some scores are set to %g and others lowered by as much, so a query that sees "
                   "no key weighs both",
                   rival->number);
}
