/* Chooses how the fused node hides keys, and brings the bias into that form. */
#include <math.h>

#include "optimizer/passes/attention/plan.h"

/* Whether the fused node gets as many new keys as queries. */
static bool is_square(const struct site *site, const struct plan *plan)
{
    struct dim fresh = plan->form == KEYS_CACHED ? site->cache.fresh_length : site->a.keys;
    return plan_folds(plan) == 1 && !plan_joins_rows(plan) && !plan_adds_key(site, plan) &&
           dim_equal(fresh, site->a.queries);
}

/* The kernels align a causal mask with the last key only if they hold the past themselves. */
static bool can_be_causal(const struct site *site, const struct plan *plan)
{
    return site->mask.hides_future && site->mask.future_stays_hidden && is_square(site, plan);
}

/* Whether a key mask, with the causal flag if there is one, says all that the bias does. */
static bool key_mask_suffices(const struct site *site, const struct plan *plan,
                              const struct shape *bias, bool is_causal)
{
    const struct mask_facts *mask = &site->mask;
    if (plan->op == OP_ATTENTION || plan->op == OP_MS_GROUP_QUERY_ATTENTION ||
        plan_joins_rows(plan) || plan_adds_key(site, plan) || !dim_is(bias->dims[1], 1))
        return false;
    if (!is_square(site, plan) && !target_allows(site->context, FORM_KEY_MASK_OF_OTHER_LENGTH))
        return false;
    return (mask->rest == REST_PADDING && (is_causal || !mask->hides_future)) ||
           (steps_only_fill(&site->a) && dim_is(bias->dims[2], 1));
}

bool masking_can_build(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    struct shape bias;
    struct shape full =
        plan_shape(plan, dim_mul(a->queries, dim_of(plan_folds(plan))), plan_keys(site, plan));
    bool pads = plan_gates_queries(site, plan) || plan_gates_result(site, plan) ||
                plan_adds_key(site, plan);
    if (plan->masking == MASK_NONE)
        return true;
    /* Expand came with opset 8; Equal of floats, and Pad with inputs, with 11. */
    if (site->context->model->opset < (plan->masking != MASK_BIAS || pads ? 11 : 8) ||
        !steps_can_build(site, plan, &bias) || !sizes_can_build(&site->sizes, &full))
        return false;
    if (plan_adds_key(site, plan))
        bias.dims[3] = full.dims[3];
    struct shape folded = bias;
    bias.dims[2] = a->queries;
    folded.dims[1] = dim_of(plan->heads / plan_folds(plan));
    folded.dims[2] = full.dims[2];
    return dim_is(bias.dims[1], 1) || sizes_can_reshape(&site->sizes, &bias, &folded);
}

bool plan_masking(const struct site *site, struct plan *plan)
{
    const struct mask_facts *mask = &site->mask;
    bool is_causal = can_be_causal(site, plan);
    struct shape bias = shape_of_rank(0);
    plan->is_causal = is_causal;
    plan->masking = MASK_NONE;
    /* With the padding at the end, a causal mask hides it from every real token. */
    if (!plan_adds_key(site, plan) &&
        ((mask->rest == REST_ZERO && (is_causal || !mask->hides_future)) ||
         (is_causal && mask->is_right_padded)))
        return true;
    if (!steps_can_build(site, plan, &bias))
        return false;
    bool takes_lengths = mask->is_right_padded && target_allows(site->context, FORM_KEY_LENGTHS);
    plan->masking = takes_lengths ? MASK_LENGTHS : MASK_KEYS;
    if (key_mask_suffices(site, plan, &bias, is_causal) && masking_can_build(site, plan))
        return true;
    plan->masking = MASK_BIAS;
    plan->is_causal = is_causal && plan->op == OP_MS_GROUP_QUERY_ATTENTION;
    bool is_grouped_by_head =
        plan->op == OP_ATTENTION && plan->group > 1 && !dim_is(bias.dims[1], 1);
    return (!is_grouped_by_head || target_allows(site->context, FORM_GROUPS_WITH_BIAS_BY_HEAD)) &&
           masking_can_build(site, plan);
}

/* The last query has no key in its future, so its row of the bias shows the key mask alone. */
static struct value *build_key_mask(struct builder *b, const struct site *site, struct value *bias)
{
    bool has_queries = !dim_is(value_dim(bias, 2), 1);
    if (has_queries)
        bias = build_slice(b, bias, 2, -1, INT64_MAX);
    struct value *seen = site->mask.is_nearly
                             ? BUILD(b, OP_GREATER, bias, build_scalar(b, bias->dtype, -1))
                             : BUILD(b, OP_EQUAL, bias, build_scalar(b, bias->dtype, 0));
    seen = build_cast(b, seen, DTYPE_I32);
    /* With no queries there is no such row, and a sum still gives the right shape. */
    return dim_is(value_dim(seen, 2), 1) ? build_squeeze(b, seen, INTS(1, 2))
                                         : build_reduce(b, OP_REDUCE_SUM, seen, INTS(1, 2), false);
}

static struct value *finish_key_mask(struct builder *b, struct site *site, const struct plan *plan,
                                     struct value *bias, const struct shape *fitted)
{
    struct value *mask = build_key_mask(b, site, bias);
    mask = expand_to(b, &site->sizes, mask, (struct shape){2, {plan->batch, site->a.keys}});
    mask = fit_mask(b, site, plan, mask, &(struct shape){2, {fitted->dims[0], fitted->dims[3]}});
    return plan->masking == MASK_LENGTHS ? build_reduce(b, OP_REDUCE_SUM, mask, INTS(1), false)
                                         : mask;
}

/* Which of the first two axes of its bias the fused node repeats by itself. */
static bool repeats_rows(const struct site *site, const struct plan *plan)
{
    return plan->op == OP_ATTENTION || plan->op == OP_MS_GROUP_QUERY_ATTENTION ||
           target_allows(site->context, FORM_BIAS_OF_ONE_ROW);
}

static bool repeats_heads(const struct site *site, const struct plan *plan, bool has_one_row)
{
    return has_one_row ? repeats_rows(site, plan)
                       : plan->op == OP_ATTENTION || plan->op == OP_MS_GROUP_QUERY_ATTENTION ||
                             target_allows(site->context, FORM_BIAS_OF_ONE_HEAD);
}

static struct value *finish_bias(struct builder *b, struct site *site, const struct plan *plan,
                                 struct value *bias, const struct shape *fitted)
{
    struct dim rows = dim_mul(site->a.queries, dim_of(plan_folds(plan)));
    struct shape full = {4, {plan->batch, dim_of(1), rows, plan_keys(site, plan)}};
    struct shape heads = {4, {dim_of(1), fitted->dims[1], dim_of(1), dim_of(1)}};
    if (plan->empty != EMPTY_PASSES || plan_joins_rows(plan)) {
        struct shape own = *fitted;
        own.dims[1] = value_dim(bias, 1);
        bias = fit_mask(b, site, plan, expand_to(b, &site->sizes, bias, full), &own);
        return repeats_heads(site, plan, false) ? bias : expand_to(b, &site->sizes, bias, heads);
    }
    if (repeats_rows(site, plan))
        full.dims[0] = dim_of(1);
    if (!repeats_heads(site, plan, dim_is(value_dim(bias, 0), 1) && dim_is(full.dims[0], 1)))
        full.dims[1] = fitted->dims[1];
    return expand_to(b, &site->sizes, bias, full);
}

struct value *masking_build(struct builder *b, struct site *site, const struct plan *plan,
                            struct value *bias, const struct shape *fitted)
{
    struct {
        const struct graph *graph;
        int64_t bias, masking, op, empty;
        struct dim dims[6];
    } key = {b->graph, bias->id,    plan->masking,
             plan->op, plan->empty, .dims = {dim_resolve(plan->batch), dim_resolve(site->a.keys)}};
    for (int axis = 0; axis < 4; axis++)
        key.dims[2 + axis] = dim_resolve(fitted->dims[axis]);
    struct value *value = context_recall(b->context, &key, sizeof key);
    if (!value) {
        value = (plan->masking == MASK_BIAS ? finish_bias : finish_key_mask)(b, site, plan, bias,
                                                                             fitted);
        context_remember(b->context, &key, sizeof key, value);
    }
    return value;
}

void masking_note(const struct site *site, const struct plan *plan, struct node *node,
                  const struct value *bias, const struct shape *fitted)
{
    if (plan->masking == MASK_KEYS && !is_square(site, plan))
        target_note(site->context, node, FORM_KEY_MASK_OF_OTHER_LENGTH);
    if (plan->masking != MASK_BIAS)
        return;
    bool has_all_rows = dim_equal(value_dim(bias, 0), fitted->dims[0]);
    bool has_all_heads = dim_equal(value_dim(bias, 1), fitted->dims[1]);
    if (node->op == OP_ATTENTION) {
        if (plan->group > 1 && !dim_is(value_dim(bias, 1), 1))
            target_note(site->context, node, FORM_GROUPS_WITH_BIAS_BY_HEAD);
    } else if (node->op == OP_MS_GROUP_QUERY_ATTENTION) {
        target_note(site->context, node, FORM_GROUP_QUERY_WITH_BIAS);
    } else if (!has_all_rows || !has_all_heads) {
        bool has_one_row = dim_is(value_dim(bias, 0), 1);
        target_note(site->context, node,
                    has_all_heads || has_one_row ? FORM_BIAS_OF_ONE_ROW : FORM_BIAS_OF_ONE_HEAD);
    }
}
