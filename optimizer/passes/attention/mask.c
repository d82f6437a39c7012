/*
 * Proves the structure of the bias by cases: for a key in a query's past, for one in its future,
 * and for each thing that an input mask may say about the key.
 */
#include <float.h>
#include <math.h>

#include "optimizer/passes/attention/plan.h"
#include "optimizer/shape/element.h"

struct position {
    struct dim batch, query, key;
};

static struct shape index_in(const struct attention *a, const struct value *frame,
                             const struct position *at)
{
    struct shape index = shape_of_rank(frame->rank);
    /* The other axes stay unknown, so what is proved holds along them. */
    bool has_query_axis = index.rank >= 2 && dim_equal(value_dim(frame, -2), a->queries);
    /* Without that axis the first may count queries, and a mask along it is no key mask. */
    if (has_query_axis && index.rank > 2 &&
        dim_equal(value_dim(frame, 0), value_dim(a->steps[0].frame, 0)))
        index.dims[0] = at->batch;
    if (has_query_axis)
        index.dims[index.rank - 2] = at->query;
    if (index.rank >= 1)
        index.dims[index.rank - 1] = at->key;
    return index;
}

static struct element bias_at(const struct attention *a, const struct position *at,
                              struct probe *probe)
{
    struct element bias = element_of_real(0);
    probe->steps_left = PROBE_STEPS;
    for (const struct mask_step *step = a->steps; step < a->steps + a->step_count; step++) {
        struct shape index = index_in(a, step->frame, at);
        struct element number = element_of_real(step->number);
        enum dtype dtype = step->dtype;
        struct element operand =
            step->operand ? probe_broadcast(probe, step->operand, step->frame, &index) : number;
        if (step->kind == STEP_ADD)
            bias =
                element_apply(OP_ADD, dtype, bias, element_apply(OP_MUL, dtype, operand, number));
        else if (step->kind == STEP_FLOOR)
            bias = element_apply(OP_MAX, dtype, bias, number);
        else if (operand.lowest != operand.highest)
            bias = element_union(bias, number);
        else if ((operand.lowest != 0) == step->fills_on)
            bias = number;
    }
    return bias;
}

static bool is_zero(struct element bias)
{
    return bias.lowest == 0 && bias.highest == 0;
}

static bool is_hiding(struct element bias)
{
    return bias.highest <= HIDING_SCORE;
}

struct prover {
    const struct attention *a;
    bool masks_are_binary;
    const struct value *input, *first_input;
};

/* The bias where an input mask says `supposed` about the key. */
static struct element suppose(struct prover *p, const struct position *at, struct element supposed)
{
    struct probe probe = {.supposes = true,
                          .row = at->batch,
                          .column = at->key,
                          .columns = p->a->keys,
                          .supposed = supposed,
                          .input = p->input,
                          .first_input = p->first_input};
    struct element bias = bias_at(p->a, at, &probe);
    p->input = probe.input;
    p->first_input = probe.first_input;
    return bias;
}

/* The bias over all that a mask may say about a key that it keeps. */
static struct element if_kept(struct prover *p, const struct position *at)
{
    struct element bias = suppose(p, at, element_of_real(1));
    if (p->masks_are_binary || !p->input || p->input->dtype == DTYPE_BOOL)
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

static struct mask_facts prove(struct prover *p)
{
    const struct attention *a = p->a;
    struct dims *dims = a->softmax->graph->model->dims;
    struct position any = {dim_symbol(dims, 0, LARGEST_DIM), dim_symbol(dims, 0, LARGEST_DIM),
                           dim_symbol(dims, 0, LARGEST_DIM)};
    struct dim own_key = dim_add(any.query, dim_sub(a->keys, a->queries));
    struct position past = {any.batch, any.query, dim_sub(own_key, any.key)};
    struct position future = {any.batch, any.query, dim_add(own_key, dim_add(any.key, dim_of(1)))};

    struct mask_facts facts = {.is_finite = whatever_the_mask(p, &any).lowest > -INFINITY};
    facts.hides_future =
        dim_at_most(a->queries, a->keys) && is_hiding(whatever_the_mask(p, &future));
    const struct position *rest = facts.hides_future ? &past : &any;
    if (is_zero(if_kept(p, rest))) {
        struct element dropped = suppose(p, rest, element_of_real(0));
        facts.rest = is_zero(dropped) ? REST_ZERO : is_hiding(dropped) ? REST_PADDING : REST_OTHER;
    }
    return facts;
}

/* The promise is about the padding mask alone, so it counts only if the input turns out to be that.
 */
static void prove_with_right_padding(const struct attention *a, const struct value *mask,
                                     struct mask_facts *facts)
{
    struct model *model = mask->graph->model;
    struct graph *supposition = NEW(model->arena, struct graph, 1);
    struct prover prover = {a, .masks_are_binary = true, .input = mask};
    supposition->owner = a->softmax;
    dims_enter(model->dims, supposition, true);
    dim_require_equal(value_dim(mask, 1), a->keys);
    struct mask_facts assumed = prove(&prover);
    dims_enter(model->dims, a->softmax->graph, false);
    if (assumed.rest == REST_PADDING)
        *facts = assumed;
}

struct mask_facts mask_analyze(const struct context *context, const struct attention *a)
{
    if (!a->step_count)
        return (struct mask_facts){.is_finite = true, .rest = REST_ZERO};
    struct prover prover = {.a = a};
    struct mask_facts facts = prove(&prover);
    if (prover.first_input && context->options->assumptions & ASSUMPTION_BIT(ASSUME_RIGHT_PADDING))
        prove_with_right_padding(a, prover.first_input, &facts);
    return facts;
}
