/*
 * Chooses the fused operator, the number of heads and the form of the keys.
 *
 * Any way to split the blocks into batch and heads computes the same, so the split is chosen by the
 * cost of the layout nodes that it needs. The operators are ranked by measurement.
 */
#include <math.h>

#include "optimizer/match/target.h"
#include "optimizer/passes/attention/plan.h"
#include "optimizer/shape/stated.h"

#define MAX_HEADS 4096
#define LONG_SEQUENCE 1024

static void propose(struct candidates *list, const struct attention *a, struct dim dim)
{
    int64_t heads = 0;
    if (!dim_constant(dim, &heads) || heads < 1 || heads > MAX_HEADS ||
        list->count == MAX_CANDIDATES || !dim_is_known(dim_div_exact(a->blocks, dim)))
        return;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == heads)
            return;
    list->items[list->count++] = heads;
}

struct candidates head_counts(const struct attention *a)
{
    struct candidates list = {0};
    struct shape scores = value_shape(a->scores);
    for (int first = 1; first < scores.rank - 2; first++)
        propose(&list, a, shape_product(&scores, first, scores.rank - 2));
    if (list.count && scores.rank == 4 && !dim_is(scores.dims[0], 1) && list.items[0] > 1)
        return list;
    /* Where heads are folded into the batch, the widths before and after tell how many they are. */
    for (int i = a->query.count; i--;)
        propose(&list, a,
                dim_div_exact(value_dim(a->query.cuts[i].value, -1), dim_of(a->key_size)));
    for (int i = a->result.count; i--;)
        propose(&list, a,
                dim_div_exact(value_dim(a->result.cuts[i].value, -1), dim_of(a->value_size)));
    list.count -= list.count == MAX_CANDIDATES;
    propose(&list, a, dim_of(1));
    return list;
}

/* How many neighbouring heads repeat one key head. */
static int64_t group_size(const struct attention *a, const struct plan *plan)
{
    struct shape shape = plan_shape(plan, a->keys, dim_of(a->key_size));
    struct view view = a->key.cuts[a->key.count - 1].view;
    int64_t group = 1;
    if (!view_reshape(&view, &shape))
        return 1;
    for (int i = 0; i < view.count; i++) {
        const struct factor *factor = &view.factors[i];
        if (factor->axis == 1 && !(dim_is(factor->stride, 0) && dim_constant(factor->size, &group)))
            group = 1;
    }
    return group;
}

static bool assumes(const struct site *site, enum assumption assumption)
{
    return site->context->options->assumptions & ASSUMPTION_BIT(assumption);
}

/* The kernels align a causal mask with the last key only if they hold the past themselves. */
static bool can_be_causal(const struct site *site, const struct plan *plan)
{
    struct dim fresh = plan->form == KEYS_CACHED ? site->cache.fresh_length : site->a.keys;
    return site->mask.hides_future && plan_folds(plan) == 1 && dim_equal(fresh, site->a.queries);
}

static void choose_masking(const struct site *site, struct plan *plan)
{
    const struct mask_facts *mask = &site->mask;
    enum target target = site->context->options->target;
    bool is_gpu = target == TARGET_CUDA || target == TARGET_ROCM;
    bool is_causal = can_be_causal(site, plan);
    bool rest_suffices = is_causal || !mask->hides_future;
    /* With the padding at the end, a causal mask hides it from every real token. */
    bool padding_is_future =
        is_causal && mask->rest == REST_PADDING && assumes(site, ASSUME_RIGHT_PADDING);
    if (rest_suffices && (mask->rest == REST_ZERO || padding_is_future))
        plan->masking = MASK_NONE;
    else if (rest_suffices && mask->rest != REST_OTHER && is_gpu &&
             plan->op == OP_MS_MULTI_HEAD_ATTENTION)
        plan->masking = MASK_KEYS;
    else
        plan->masking = MASK_BIAS;
    plan->is_causal =
        is_causal && (plan->masking != MASK_BIAS || plan->op == OP_MS_GROUP_QUERY_ATTENTION);
}

/* It is always causal, takes a bias on the CPU only, and with a past one batch or one token. */
static bool suits_group_query(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    bool is_cpu = site->context->options->target == TARGET_CPU;
    /* For one token, folded MultiHeadAttention reads the cache once per group, and is faster on the
     * CPU. */
    if (is_cpu && dim_is(a->queries, 1))
        return false;
    bool is_single =
        dim_is(plan->batch, 1) || dim_is(a->queries, 1) || assumes(site, ASSUME_BATCH_1);
    return plan->is_causal && plan->form != KEYS_SPLIT &&
           (plan->form == KEYS_MERGED || is_single) && (plan->masking == MASK_NONE || is_cpu) &&
           (plan->group > 1 || !is_cpu) && a->key_size == a->value_size && a->key_size % 8 == 0 &&
           a->key_size <= 256;
}

/* The standard operator needs the width of merged values. Any cut may be what is left of them. */
static bool can_state_width(const struct site *site, const struct plan *plan)
{
    const struct chain *chain =
        plan->form == KEYS_CACHED ? &site->cache.fresh[VALUE] : &site->a.value;
    for (int i = 0; i < chain->count; i++) {
        const struct value *value = chain->cuts[i].value;
        if (value->rank == 3 && !value_can_state_width(value))
            return false;
    }
    return true;
}

static bool is_feasible(const struct site *site, struct plan *plan)
{
    choose_masking(site, plan);
    if (plan->op == OP_MS_GROUP_QUERY_ATTENTION) {
        struct shape lengths = {2, {plan->batch, site->a.keys}};
        if (!suits_group_query(site, plan) || !sizes_can_build(&site->sizes, &lengths))
            return false;
    }
    /* Keys and values with their heads split must have one shape. */
    if ((plan->form == KEYS_CACHED && !site->cache.exists) ||
        (plan->form != KEYS_MERGED && site->a.key_size != site->a.value_size))
        return false;
    if (plan->op == OP_ATTENTION && plan->form != KEYS_SPLIT && !can_state_width(site, plan))
        return false;
    if (plan->masking == MASK_KEYS && !bias_can_build(site, plan))
        plan->masking = MASK_BIAS;
    return plan_routes(site, plan) && (plan->masking != MASK_BIAS || bias_can_build(site, plan));
}

/* Taking over the cache spares a copy of it, and repeating key heads copies it many times. */
static bool is_better(const struct plan *plan, const struct plan *best)
{
    if (!best->op || plan->group != best->group)
        return !best->op || plan->group > best->group;
    if ((plan->form == KEYS_CACHED) != (best->form == KEYS_CACHED))
        return plan->form == KEYS_CACHED;
    return plan->cost < best->cost;
}

static void try_forms(const struct site *site, struct plan *plan, struct plan *best)
{
    for (plan->form = KEYS_MERGED; plan->form <= KEYS_CACHED; plan->form++)
        if (is_feasible(site, plan) && is_better(plan, best))
            *best = *plan;
}

static bool try_operator(const struct site *site, enum op op, struct plan *best)
{
    struct candidates heads = head_counts(&site->a);
    best->op = OP_UNKNOWN;
    for (size_t i = 0; i < heads.count; i++) {
        struct plan plan = {.op = op, .heads = heads.items[i]};
        plan.batch = dim_div_exact(site->a.blocks, dim_of(plan.heads));
        plan.group = group_size(&site->a, &plan);
        try_forms(site, &plan, best);
        if (plan.group > 1 && !best->op) {
            plan.group = 1;
            try_forms(site, &plan, best);
        }
    }
    return best->op != OP_UNKNOWN;
}

static bool runs(const struct site *site, enum op op)
{
    struct reason unused;
    return target_runs(site->context, op, site->a.dtype, &unused);
}

/* Without any mask, MultiHeadAttention on the CPU works in blocks, which pays for long sequences.
 */
static bool gains_from_blocks(const struct site *site, const struct plan *plan)
{
    return site->context->options->target == TARGET_CPU && plan->masking == MASK_NONE &&
           !plan->is_causal && dim_at_least(site->a.keys, LONG_SEQUENCE);
}

static bool choose_operator(const struct site *site, struct plan *plan)
{
    if (site->context->options->target == TARGET_ONNX)
        return try_operator(site, OP_ATTENTION, plan);
    if (site->mask.hides_future && runs(site, OP_MS_GROUP_QUERY_ATTENTION) &&
        try_operator(site, OP_MS_GROUP_QUERY_ATTENTION, plan))
        return true;
    if (!try_operator(site, OP_MS_MULTI_HEAD_ATTENTION, plan))
        return false;
    struct plan standard;
    if (plan->group > 1 && runs(site, OP_ATTENTION) && try_operator(site, OP_ATTENTION, &standard))
        *plan = standard;
    else if (runs(site, OP_MS_ATTENTION) && !gains_from_blocks(site, plan))
        plan_packing(site, plan);
    return true;
}

double plan_scale(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    if (plan->op == OP_MS_ATTENTION)
        return a->scale * a->query.cuts[a->query.count - 1].scale *
               a->key.cuts[a->key.count - 1].scale;
    const struct cut *key =
        plan->form == KEYS_CACHED ? site->cache.present[KEY] : plan->operands[KEY].cut;
    return a->scale * plan->operands[QUERY].cut->scale * key->scale;
}

bool plan_choose(const struct site *site, struct plan *plan, struct reason *why)
{
    bool is_standard = site->context->options->target == TARGET_ONNX;
    if (!target_runs(site->context, is_standard ? OP_ATTENTION : OP_MS_MULTI_HEAD_ATTENTION,
                     site->a.dtype, why))
        return false;
    if (!choose_operator(site, plan))
        return decline(why, WHY_SHAPE,
                       "the operands and the mask cannot be brought into a fused node's layout "
                       "from the dims that are known");
    /* The kernels read a scale of 0 as their default. */
    double scale = dtype_round(DTYPE_F32, plan_scale(site, plan));
    if (!(scale > 0 && isfinite(scale)))
        return decline(why, WHY_CONSTANT, "the scale is %g, need a positive float32", scale);
    return true;
}
