/* Builds the fused node that a plan describes, and puts it in the place of the block. */
#include "optimizer/passes/attention/plan.h"

/* What any of the operators may take. Those that a plan does not use are NULL. */
struct parts {
    struct value *operands[OPERAND_COUNT], *past[OPERAND_COUNT];
    struct value *bias, *key_mask;
};

static void stage_runtime_attributes(struct node *node, const struct plan *plan, enum dtype dtype)
{
    stage_int(node, "num_heads", plan->heads / plan_folds(plan));
    if (plan->is_causal)
        stage_int(node, "unidirectional", 1);
    /* The default, -10000, is milder than what the graph may have had. */
    if (plan->masking == MASK_KEYS)
        stage_float(node, "mask_filter_value", (float)(-dtype_largest(dtype) / 2));
}

static struct node *stage_packed(struct builder *b, struct site *site, const struct plan *plan,
                                 const struct parts *parts)
{
    const struct attention *a = &site->a;
    struct value *input =
        relayout_build(b, &site->sizes, plan->projections[QUERY].input, &plan->input);
    struct value *weight = build_packed_weight(b, plan);
    struct node *node = STAGE(b, OP_MS_ATTENTION, input, weight, build_packed_bias(b, plan),
                              parts->key_mask, NULL, parts->bias);
    stage_runtime_attributes(node, plan, a->dtype);
    if (a->key_size != a->value_size)
        stage_ints(node, "qkv_hidden_sizes",
                   INTS(plan->heads * a->key_size, plan->heads * a->key_size,
                        plan->heads * a->value_size));
    return node;
}

static struct node *stage_multi_head(struct builder *b, struct site *site, const struct plan *plan,
                                     const struct parts *parts)
{
    struct value *const *x = parts->operands;
    struct node *node = STAGE(b, OP_MS_MULTI_HEAD_ATTENTION, x[QUERY], x[KEY], x[VALUE], NULL,
                              parts->key_mask, parts->bias, parts->past[KEY], parts->past[VALUE]);
    stage_runtime_attributes(node, plan, site->a.dtype);
    return node;
}

/* The total length, or each row's length less one. Every row is full, so the present is the Concat.
 */
static struct value *build_lengths(struct builder *b, struct site *site, const struct plan *plan,
                                   bool by_row)
{
    struct {
        const struct graph *graph;
        struct dim keys, rows;
    } key = {b->graph, dim_resolve(site->a.keys), by_row ? dim_resolve(plan->batch) : dim_of(-1)};
    struct value *value = context_recall(b->context, &key, sizeof key);
    if (value)
        return value;
    if (by_row) {
        struct value *total = build_lengths(b, site, plan, false);
        value = BUILD(b, OP_SUB, total, build_scalar(b, DTYPE_I32, 1));
        value = BUILD(b, OP_EXPAND, value,
                      sizes_build(b, &site->sizes, &(struct shape){1, {plan->batch}}));
    } else {
        value = build_cast(b, sizes_build_scalar(b, &site->sizes, site->a.keys), DTYPE_I32);
    }
    context_remember(b->context, &key, sizeof key, value);
    return value;
}

static struct node *stage_group_query(struct builder *b, struct site *site, const struct plan *plan,
                                      const struct parts *parts)
{
    struct value *const *x = parts->operands;
    struct value *lengths = build_lengths(b, site, plan, true);
    struct node *node = STAGE(b, OP_MS_GROUP_QUERY_ATTENTION, x[QUERY], x[KEY], x[VALUE],
                              parts->past[KEY], parts->past[VALUE], lengths,
                              build_lengths(b, site, plan, false), NULL, NULL, NULL, parts->bias);
    stage_int(node, "num_heads", plan->heads);
    stage_int(node, "kv_num_heads", plan->heads / plan->group);
    return node;
}

static struct node *stage_standard(struct builder *b, const struct plan *plan,
                                   const struct parts *parts)
{
    struct value *const *x = parts->operands;
    struct node *node = STAGE(b, OP_ATTENTION, x[QUERY], x[KEY], x[VALUE], parts->bias,
                              parts->past[KEY], parts->past[VALUE]);
    if (plan->form != KEYS_SPLIT) {
        stage_int(node, "q_num_heads", plan->heads);
        stage_int(node, "kv_num_heads", plan->heads / plan->group);
    }
    if (plan->is_causal)
        stage_int(node, "is_causal", 1);
    return node;
}

static struct parts build_parts(struct builder *b, struct site *site, const struct plan *plan)
{
    struct parts parts = {0};
    if (plan->masking != MASK_NONE)
        *(plan->masking == MASK_BIAS ? &parts.bias : &parts.key_mask) = bias_build(b, site, plan);
    for (int i = QUERY; i <= VALUE && plan->op != OP_MS_ATTENTION; i++) {
        const struct route *route = &plan->operands[i];
        struct value *operand =
            sizes_expand(b, &site->sizes, route->cut->value, &route->cut->expansion);
        value_refine(operand, operand->dtype, route->base);
        operand = relayout_build(b, &site->sizes, operand, &route->relayout);
        parts.operands[i] = build_cast(b, operand, site->a.dtype);
        parts.past[i] = plan->form == KEYS_CACHED ? site->cache.past[i] : NULL;
    }
    return parts;
}

static struct node *stage_fused(struct builder *b, struct site *site, const struct plan *plan)
{
    struct parts parts = build_parts(b, site, plan);
    if (plan->op == OP_MS_ATTENTION)
        return stage_packed(b, site, plan, &parts);
    if (plan->op == OP_MS_GROUP_QUERY_ATTENTION)
        return stage_group_query(b, site, plan, &parts);
    return plan->op == OP_ATTENTION ? stage_standard(b, plan, &parts)
                                    : stage_multi_head(b, site, plan, &parts);
}

static void free_from_shape_uses(struct builder *b, struct site *site, const struct plan *plan)
{
    struct attention *a = &site->a;
    for (size_t i = 0; i < a->inner_count; i++)
        move_shape_uses(b, &site->sizes, a->inner[i]);
    for (const struct cut *cut = a->result.cuts; cut < plan->result.cut; cut++)
        move_shape_uses(b, &site->sizes, cut->value);
    for (int operand = KEY; operand <= VALUE && plan->form == KEYS_CACHED; operand++) {
        const struct chain *chain = attention_chain(a, operand);
        for (int i = 0; i < chain->count; i++)
            move_shape_uses(b, &site->sizes, chain->cuts[i].value);
    }
}

void plan_commit(struct builder *b, struct site *site, const struct plan *plan,
                 struct value *result)
{
    free_from_shape_uses(b, site, plan);
    builder_rewrite(b, plan->result.cut->value, result);
}

void plan_carry_out(struct site *site, const struct plan *plan)
{
    struct builder builder = builder_at(site->context, site->a.mixing);
    struct builder *b = &builder;
    struct value *old = plan->result.cut->value;
    struct node *node = stage_fused(b, site, plan);
    stage_float(node, "scale", (float)plan_scale(site, plan));
    struct value *present[OPERAND_COUNT] = {0};
    for (int i = KEY;
         i <= VALUE && (plan->form == KEYS_CACHED || plan->op == OP_MS_GROUP_QUERY_ATTENTION); i++)
        present[i] = stage_output(b, node, (size_t)i);
    struct value *result = build_cast(b, stage_finish(node), old->dtype);
    value_refine(result, old->dtype, plan->result.base);
    result = relayout_build(b, &site->sizes, result, &plan->result.relayout);

    free_from_shape_uses(b, site, plan);
    for (int i = KEY; i <= VALUE && plan->form == KEYS_CACHED; i++)
        builder_replace(b, site->cache.present[i]->value, present[i]);
    builder_rewrite(b, old, result);
}
