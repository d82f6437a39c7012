/*
 * Chooses the fused operator, the number of heads and the form of the keys.
 *
 * Any way to split the blocks into batch and heads computes the same, so the split is chosen by the
 * cost of the layout nodes that it needs. The operators are ranked by measurement.
 */
#include <math.h>

#include "optimizer/passes/attention/plan.h"
#include "optimizer/rewrite/rule.h"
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
    struct shape scores = a->score_frame;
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
    shape.dims[0] = plan->key_batch;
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

bool site_assumes(const struct site *site, enum assumption assumption)
{
    return site->context->options->assumptions & ASSUMPTION_BIT(assumption);
}

static bool allows(const struct site *site, enum form form)
{
    return target_allows(site->context, form);
}

/* It is always causal, and with a past takes one batch or one token. */
static bool suits_group_query(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    struct shape lengths = {2, {plan->batch, a->keys}};
    /* Folded MultiHeadAttention reads the cache once per group, and is faster for one token. */
    if (allows(site, FORM_FOLDED_GROUPS) && (dim_is(a->queries, 1) || plan->group == 1) &&
        a->cap == 0 && !a->sink.operand)
        return false;
    if ((a->cap != 0 && !allows(site, FORM_GROUP_QUERY_WITH_CAP)) ||
        (a->sink.operand &&
         !(allows(site, FORM_GROUP_QUERY_WITH_SINKS) && sink_is_by_head(site, plan))))
        return false;
    bool is_single = dim_is(plan->batch, 1) || dim_is(a->queries, 1) || a->is_single;
    bool takes_keys = plan->form == KEYS_MERGED || (plan->form == KEYS_CACHED && is_single &&
                                                    allows(site, FORM_GROUP_QUERY_WITH_PAST));
    return allows(site, FORM_GROUP_QUERY) && plan->is_causal && takes_keys &&
           (plan->masking == MASK_NONE || allows(site, FORM_GROUP_QUERY_WITH_BIAS)) &&
           a->key_size == a->value_size && a->key_size % 8 == 0 && a->key_size <= 256 &&
           sizes_can_build(&site->sizes, &lengths);
}

static bool has_default_heads(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    return a->key_size == a->value_size &&
           scalar_near(plan_scale(site, plan), 1 / sqrt((double)a->key_size), a->dtype, 4);
}

static bool suits_packing(const struct site *site, const struct plan *plan)
{
    return plan->group == 1 && plan->form == KEYS_MERGED && !plan_joins_rows(plan) &&
           !plan_gates_queries(site, plan) && site->a.cap == 0 && !site->a.sink.operand &&
           (plan->masking != MASK_BIAS || allows(site, FORM_PACKED_WITH_BIAS)) &&
           (has_default_heads(site, plan) || allows(site, FORM_PACKED_WITH_ANY_HEADS));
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

bool plan_has_half_groups(const struct site *site, const struct plan *plan)
{
    return plan->op == OP_ATTENTION && plan->group > 1 && plan->form == KEYS_MERGED &&
           target_type(site->context, site->a.dtype) == DTYPE_F16;
}

bool plan_has_empty_past(const struct site *site, const struct plan *plan)
{
    return plan->form == KEYS_CACHED &&
           !dim_is_positive(value_dim(site->cache.past[KEY], 2), FOOTING_PROOF);
}

bool plan_has_masked_cap(const struct site *site, const struct plan *plan)
{
    return site->a.cap != 0 && (plan->masking != MASK_NONE || plan->is_causal);
}

bool plan_adds_key(const struct site *site, const struct plan *plan)
{
    return site->a.sink.operand && plan->op != OP_MS_GROUP_QUERY_ATTENTION;
}

struct dim plan_keys(const struct site *site, const struct plan *plan)
{
    return dim_add(site->a.keys, dim_of(plan_adds_key(site, plan)));
}

static bool suits_standard(const struct site *site, const struct plan *plan)
{
    if (site->a.cap != 0 &&
        !allows(site, plan_has_masked_cap(site, plan) ? FORM_MASKED_CAP : FORM_CAP))
        return false;
    if (plan->form == KEYS_SPLIT)
        return !plan_joins_rows(plan);
    return can_state_width(site, plan) &&
           (!plan_has_empty_past(site, plan) || allows(site, FORM_EMPTY_PAST)) &&
           (!plan_has_half_groups(site, plan) || allows(site, FORM_HALF_GROUPS_WITHOUT_PAST));
}

bool plan_settles_blind_queries(const struct site *site, const struct plan *plan)
{
    return site->a.was_fused && plan->op != OP_ATTENTION && !site->mask.sees_a_key &&
           !site->mask.is_right_padded;
}

static bool suits_operator(const struct site *site, const struct plan *plan)
{
    if (plan_settles_blind_queries(site, plan) && !allows(site, FORM_ZEROS_FOR_BLIND_QUERIES))
        return false;
    if (site->a.exposed && !plan_can_expose(site, plan))
        return false;
    switch (plan->op) {
    case OP_MS_ATTENTION:
        return suits_packing(site, plan);
    case OP_MS_GROUP_QUERY_ATTENTION:
        return suits_group_query(site, plan);
    case OP_ATTENTION:
        return suits_standard(site, plan);
    default:
        return site->a.cap == 0 && (plan->group == 1 || allows(site, FORM_FOLDED_GROUPS));
    }
}

static bool is_feasible(const struct site *site, struct plan *plan)
{
    /* Keys and values with their heads split must have one shape. */
    if ((plan->form == KEYS_CACHED && (!site->cache.exists || plan_adds_key(site, plan))) ||
        (plan->form != KEYS_MERGED && site->a.key_size != site->a.value_size))
        return false;
    struct shape dims = {4, {plan->batch, plan->key_batch, site->a.queries, site->a.keys}};
    return plan_masking(site, plan) && suits_operator(site, plan) &&
           (plan->op == OP_MS_ATTENTION ? plan_packing : plan_routes)(site, plan) &&
           plan_emptiness(site, plan) &&
           /* A Reshape into an output of the model copies, which for a cache is too dear. */
           (plan->form != KEYS_CACHED || plan->empty == EMPTY_PASSES) &&
           ((plan->empty == EMPTY_PASSES && !plan_joins_rows(plan) && plan->form != KEYS_CACHED) ||
            sizes_can_build(&site->sizes, &dims));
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

/* CUDA has GroupQueryAttention in half precision alone, which pays only if the caches are so too.
 */
static enum dtype running_type(const struct site *site, enum op op)
{
    bool is_halved = op == OP_MS_GROUP_QUERY_ATTENTION && site->context->options->float16_io;
    return is_halved ? target_type(site->context, site->a.dtype) : site->a.dtype;
}

static bool try_operator(const struct site *site, enum op op, struct plan *best)
{
    struct candidates heads = head_counts(&site->a);
    struct reason unused;
    bool runs = target_runs(site->context, op, running_type(site, op), &unused);
    best->op = OP_UNKNOWN;
    for (size_t i = 0; runs && i < heads.count; i++) {
        struct plan plan = {.op = op, .heads = heads.items[i]};
        plan.batch = dim_div_exact(site->a.blocks, dim_of(plan.heads));
        plan.key_batch = dim_div_exact(site->a.key_blocks, dim_of(plan.heads));
        /* Only neighbouring rows can be joined. */
        if (plan_joins_rows(&plan) && !dim_equal(plan.key_batch, site->a.key_rows))
            continue;
        plan.group = group_size(&site->a, &plan);
        try_forms(site, &plan, best);
        if (plan.group > 1 && !best->op) {
            plan.group = 1;
            try_forms(site, &plan, best);
        }
    }
    return best->op != OP_UNKNOWN;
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
    struct plan other;
    const struct options *options = site->context->options;
    bool is_multi_head = options->plan.is_multi_head;
    if (site->mask.hides_future && !is_multi_head &&
        try_operator(site, OP_MS_GROUP_QUERY_ATTENTION, plan))
        return true;
    /* Projections are quantized as the products that they are. */
    bool unpacks = is_multi_head || passes_quantize(options->passes, options->target);
    if (try_operator(site, OP_MS_ATTENTION, plan) && !gains_from_blocks(site, plan) && !unpacks)
        return true;
    bool has_plan = try_operator(site, OP_MS_MULTI_HEAD_ATTENTION, &other);
    if (has_plan && (!plan->op || other.empty == EMPTY_PASSES || unpacks))
        *plan = other;
    /* Where there is a choice, the standard operator is for grouped heads that it takes as they
     * are. */
    if (try_operator(site, OP_ATTENTION, &other) &&
        (!plan->op ||
         (other.group > 1 && other.empty == EMPTY_PASSES &&
          target_has_attention_kernel(site->context) &&
          (other.form == KEYS_CACHED || plan->form != KEYS_CACHED || site->a.was_fused))))
        *plan = other;
    return plan->op != OP_UNKNOWN;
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

static bool decline_unplanned(const struct site *site, struct reason *why)
{
    const struct context *context = site->context;
    const struct attention *a = &site->a;
    bool has_standard = target_has(context, OP_ATTENTION);
    if (a->exposed && !(has_standard && allows(site, FORM_SCORES_AS_OUTPUT)))
        return decline(why, WHY_SHARED_VALUE,
                       "%s is needed elsewhere, and only the Attention of opset 23 gives it, on "
                       "targets cpu and onnx",
                       value_label(a->exposed));
    if (a->exposed && !dim_equal(a->blocks, a->key_blocks))
        return decline(why, WHY_SHARED_VALUE,
                       "%s is needed elsewhere, and the keys may have one row for the whole batch",
                       value_label(a->exposed));
    if (a->cap != 0 && !(has_standard && allows(site, FORM_CAP)))
        return decline(why, WHY_TARGET,
                       "a soft cap needs the Attention of opset 23 on target cpu or onnx, or a "
                       "causal block that GroupQueryAttention takes");
    bool is_masked = site->mask.rest != REST_ZERO || site->mask.hides_future || a->sink.operand;
    if (a->cap != 0 && is_masked && !target_takes(context, FORM_MASKED_CAP, why))
        return false;
    if (has_standard || target_has(context, OP_MS_MULTI_HEAD_ATTENTION))
        return decline(why, WHY_SHAPE,
                       "the operands and the mask cannot be brought into a fused node's "
                       "layout from the dims that are known, short of repeating the keys");
    return decline(why, WHY_TARGET,
                   "target %s fuses only projections of one input, at the default scale",
                   target_name(context->options->target));
}

bool plan_choose(const struct site *site, struct plan *plan, struct reason *why)
{
    const struct context *context = site->context;
    bool is_standard = context->options->target == TARGET_ONNX;
    if (!target_runs(context, is_standard ? OP_ATTENTION : OP_MS_ATTENTION, site->a.dtype, why))
        return false;
    if (!choose_operator(site, plan))
        return decline_unplanned(site, why);
    /* The kernels read a scale of 0 as their default. */
    double scale = dtype_round(DTYPE_F32, plan_scale(site, plan));
    if (!(scale > 0 && isfinite(scale)))
        return decline(why, WHY_CONSTANT, "the scale is %g, need a positive float32", scale);
    return true;
}
