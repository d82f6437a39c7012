/*
 * Keeps the result of a query that sees no key. A bias alone cannot: the graph may have replaced
 * all its scores, which leaves a plain average, or turned their NaN into zeros. So the query, or
 * its result, is multiplied by a gate.
 */
#include <math.h>

#include "optimizer/passes/attention/plan.h"

/* In float16 a score can push the lowest number over the edge, so half of that is used. */
#define LOWEST_HALF_BIAS (-32752.0)

static bool narrows(const struct attention *a)
{
    return a->dtype == DTYPE_F16 && steps_type(a) != DTYPE_F16;
}

/* The operator that the block came from deals with a query that sees no key as it did before. */
static bool keeps_operator(const struct site *site, const struct plan *plan)
{
    return site->a.was_fused && plan->op == OP_ATTENTION;
}

/* What the fused node gets in place of minus infinity, or that itself. */
static double floor_of(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    const struct mask_facts *mask = &site->mask;
    bool needs_numbers = a->is_guarded && !mask->sees_a_key;
    /* Some releases take a row of the lowest number for one of minus infinity. */
    bool avoids_lowest = plan->op == OP_ATTENTION && !mask->sees_a_key;
    if (keeps_operator(site, plan))
        return steps_only_fill(a) ? -dtype_largest(a->dtype) : -INFINITY;
    if (a->dtype == DTYPE_F16)
        return narrows(a) || needs_numbers || avoids_lowest ? LOWEST_HALF_BIAS : -INFINITY;
    bool is_too_low = avoids_lowest || !target_allows(site->context, FORM_LOWEST_BIAS) ||
                      steps_type(a) != a->dtype;
    if (a->was_fused && needs_numbers && !is_too_low)
        return -dtype_largest(a->dtype);
    return is_too_low || (needs_numbers && isinf(mask->lowest)) ? ABSORBING_SCORE : -INFINITY;
}

static double padding_of(const struct site *site)
{
    if (!steps_only_fill(&site->a))
        return site->mask.padding;
    return isinf(site->a.steps[0].number) ? -INFINITY : ABSORBING_SCORE;
}

double key_mask_filter(const struct site *site)
{
    bool may_be_infinite = !site->a.is_guarded && target_allows(site->context, FORM_LOWEST_BIAS);
    return fmax(padding_of(site), may_be_infinite ? -INFINITY : ABSORBING_SCORE);
}

bool plan_gates_queries(const struct site *site, const struct plan *plan)
{
    return plan->masking == MASK_BIAS && !site->mask.sees_a_key &&
           (steps_have_mild_fill(&site->a) || narrows(&site->a));
}

bool plan_gates_result(const struct site *site, const struct plan *plan)
{
    if (plan->masking == MASK_KEYS)
        return isinf(padding_of(site)) && isfinite(key_mask_filter(site));
    return plan->masking == MASK_BIAS && !site->mask.sees_a_key && isinf(site->mask.lowest) &&
           isfinite(floor_of(site, plan)) && !keeps_operator(site, plan);
}

/* Older releases refuse the maximum of no keys. */
static struct value *row_maximum(struct builder *b, const struct site *site, struct value *bias)
{
    if (!site->a.was_fused && !dim_is_positive(value_dim(bias, 3), FOOTING_PROOF))
        bias = BUILD(b, OP_PAD, bias, build_ints(b, INTS(0, 0, 0, 0, 0, 0, 0, 1)),
                     build_scalar(b, bias->dtype, -INFINITY));
    return build_reduce(b, OP_REDUCE_MAX, bias, INTS(3), true);
}

static struct value *is_above(struct builder *b, struct value *x, double number)
{
    return BUILD(b, OP_GREATER, x, build_scalar(b, x->dtype, number));
}

/* Then a replaced score is known by its value, which spares building the bias twice. */
static bool ends_with_its_only_mild_fill(const struct attention *a)
{
    size_t last = a->step_count - 1;
    for (size_t i = 0; i < last; i++)
        if (step_is_mild(a, &a->steps[i]))
            return false;
    return a->steps[last].kind == STEP_FILL && step_is_mild(a, &a->steps[last]) &&
           a->steps[last].dtype == steps_type(a);
}

/* A query's scores count unless a replaced one is highest, or the bias would absorb them all. */
static struct value *build_query_gate(struct builder *b, struct site *site, const struct plan *plan,
                                      struct value *bias)
{
    struct value *highest = row_maximum(b, site, bias);
    struct value *counts = NULL;
    if (ends_with_its_only_mild_fill(&site->a)) {
        double fill = site->a.steps[site->a.step_count - 1].number;
        counts = BUILD(b, OP_NOT, BUILD(b, OP_EQUAL, highest, build_scalar(b, bias->dtype, fill)));
    } else if (steps_have_mild_fill(&site->a)) {
        counts =
            BUILD(b, OP_EQUAL, highest, row_maximum(b, site, steps_build(b, site, plan, false)));
    }
    if (narrows(&site->a)) {
        struct value *is_moderate =
            is_above(b, highest, -COARSE_ROUNDING / dtype_rounding(bias->dtype));
        counts = counts ? BUILD(b, OP_AND, counts, is_moderate) : is_moderate;
    }
    return build_cast(b, counts, site->a.dtype);
}

static struct value *build_result_gate(struct builder *b, struct site *site, struct value *bias)
{
    const struct attention *a = &site->a;
    double hidden = a->was_fused ? -dtype_largest(bias->dtype) : -INFINITY;
    struct value *has_number = is_above(b, row_maximum(b, site, bias), hidden);
    if (a->is_guarded)
        return build_cast(b, has_number, a->dtype);
    /* With no keys there is no NaN either: the result is a sum of nothing. */
    if (!dim_is_positive(a->keys, FOOTING_PROOF))
        has_number = BUILD(b, OP_OR, has_number,
                           BUILD(b, OP_EQUAL, sizes_build_scalar(b, &site->sizes, a->keys),
                                 build_scalar(b, DTYPE_I64, 0)));
    return BUILD(b, OP_WHERE, has_number, build_scalar(b, a->dtype, 1),
                 build_scalar(b, a->dtype, NAN));
}

static struct value *at_least(struct builder *b, struct value *x, double number)
{
    return BUILD(b, OP_MAX, x, build_scalar(b, x->dtype, number));
}

/* Where every key is hidden, the least hidden ones share the weight, so their order must stay. */
static struct value *build_floored(struct builder *b, const struct site *site,
                                   const struct plan *plan, struct value *bias)
{
    double floor = floor_of(site, plan);
    double lowest = -dtype_largest(bias->dtype);
    if (site->mask.lowest >= floor)
        return bias;
    if (site->mask.sees_a_key || steps_only_fill(&site->a) || floor == lowest)
        return at_least(b, bias, floor);
    if (narrows(&site->a))
        return at_least(b, BUILD(b, OP_SUB, bias, at_least(b, row_maximum(b, site, bias), lowest)),
                        floor);
    double bend = bias->dtype == DTYPE_F16 ? floor / 2 : 100 * MILDEST_ABSORBING;
    struct value *slope = build_scalar(b, bias->dtype, (floor - bend) / lowest / 2);
    struct value *bent =
        BUILD(b, OP_ADD, BUILD(b, OP_MUL, bias, slope), build_scalar(b, bias->dtype, bend));
    return BUILD(b, OP_MAX, bias, bent, build_scalar(b, bias->dtype, floor));
}

static bool has_axis(const struct value *x, int axis)
{
    return !dim_is(value_dim(x, axis), 1);
}

/* Each group's heads become further queries, as the plan's queries do. */
static struct value *fold_groups(struct builder *b, struct site *site, const struct plan *plan,
                                 struct value *x)
{
    int64_t folds = plan_folds(plan);
    if (folds == 1 || (!has_axis(x, 1) && !has_axis(x, 2)))
        return x;
    struct shape shape = value_shape(x);
    shape.dims[2] = site->a.queries;
    x = expand_to(b, &site->sizes, x, shape);
    if (!has_axis(x, 1))
        return BUILD(b, OP_TILE, x, build_ints(b, INTS(1, 1, folds, 1)));
    shape.dims[1] = dim_of(plan->heads / folds);
    shape.dims[2] = dim_mul(shape.dims[2], dim_of(folds));
    return sizes_reshape(b, &site->sizes, x, &shape);
}

enum part { PART_STEPS, PART_BIAS, PART_QUERY_GATE, PART_RESULT_GATE };

/* It has no padding. */
struct part_key {
    const struct graph *graph;
    int64_t numbers[8];
    struct dim queries, keys;
    struct step_key steps[MAX_MASK_STEPS];
};

static struct value *build_part(struct builder *b, struct site *site, const struct plan *plan,
                                enum part part);

static struct value *make_part(struct builder *b, struct site *site, const struct plan *plan,
                               enum part part)
{
    if (part == PART_STEPS)
        return steps_build(b, site, plan, true);
    struct value *x = build_part(b, site, plan, PART_STEPS);
    if (part == PART_BIAS)
        x = build_cast(b, build_floored(b, site, plan, x), site->a.dtype);
    else if (part == PART_QUERY_GATE)
        x = build_query_gate(b, site, plan, x);
    else
        x = build_result_gate(b, site, x);
    return fold_groups(b, site, plan, x);
}

static struct value *build_part(struct builder *b, struct site *site, const struct plan *plan,
                                enum part part)
{
    const struct attention *a = &site->a;
    struct part_key key = {b->graph,
                           {(int)part | (int)plan->op << 2, plan->heads, plan_folds(plan), a->dtype,
                            a->is_guarded, site->mask.sees_a_key, isinf(site->mask.lowest) != 0,
                            (int64_t)a->step_count},
                           .queries = dim_resolve(a->queries),
                           .keys = dim_resolve(a->keys)};
    size_t size = offsetof(struct part_key, steps) + steps_make_key(a, plan, key.steps);
    struct value *value = context_recall(b->context, &key, size);
    if (!value) {
        value = make_part(b, site, plan, part);
        context_remember(b->context, &key, size, value);
    }
    return value;
}

/* The bias with one more column, which holds the sinks. */
static struct value *build_bias_with_sinks(struct builder *b, struct site *site,
                                           const struct plan *plan)
{
    const struct attention *a = &site->a;
    struct value *sinks = sink_build(b, site, plan);
    struct value *bias = a->step_count ? build_part(b, site, plan, PART_STEPS) : NULL;
    bias = bias ? build_cast(b, build_floored(b, site, plan, bias), a->dtype)
                : build_filled(b, a->dtype, INTS(1, 1, 1, 1), 0);
    struct shape shape = shape_broadcast(value_shape(bias), value_shape(sinks));
    shape.dims[3] = a->keys;
    bias = expand_to(b, &site->sizes, bias, shape);
    shape.dims[3] = dim_of(1);
    bias = build_concat(b, 3, VALUES(bias, expand_to(b, &site->sizes, sinks, shape)));
    shape.dims[3] = plan_keys(site, plan);
    value_refine(bias, a->dtype, shape);
    return fold_groups(b, site, plan, bias);
}

struct masks masks_build(struct builder *b, struct site *site, const struct plan *plan)
{
    struct masks masks = {0};
    if (plan_adds_key(site, plan))
        masks.bias = build_bias_with_sinks(b, site, plan);
    else if (plan->masking != MASK_NONE)
        masks.bias = build_part(b, site, plan, plan->masking == MASK_BIAS ? PART_BIAS : PART_STEPS);
    if (plan_gates_queries(site, plan))
        masks.query_gate = build_part(b, site, plan, PART_QUERY_GATE);
    if (plan_gates_result(site, plan))
        masks.result_gate = build_part(b, site, plan, PART_RESULT_GATE);
    return masks;
}

struct value *gate_apply(struct builder *b, struct value *x, struct value *gate)
{
    if (!gate || x->rank == 4)
        return gate ? BUILD(b, OP_MUL, x, gate) : x;
    if (!has_axis(gate, 1))
        return BUILD(b, OP_MUL, x, build_squeeze(b, gate, INTS(1)));
    int64_t heads = value_dim(gate, 1).constant;
    int64_t width = value_dim(x, 2).constant;
    x = build_reshape(b, x, INTS(0, 0, heads, width / heads));
    x = BUILD(b, OP_MUL, x, build_transpose(b, gate, INTS(0, 2, 1, 3)));
    return build_reshape(b, x, INTS(0, 0, width));
}
