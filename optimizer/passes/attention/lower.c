/* Builds the fused node that a plan describes, and puts it in the place of the block. */
#include "optimizer/ir/edit.h"
#include "optimizer/passes/attention/plan.h"

/* What any of the operators may take. Those that a plan does not use are NULL. */
struct parts {
    struct value *operands[OPERAND_COUNT], *past[OPERAND_COUNT];
    struct value *bias, *key_mask, *result_gate;
    struct shape fitted; /* [batch, heads, queries, keys], as the fused node has them. */
};

static void stage_runtime_attributes(struct node *node, const struct site *site,
                                     const struct plan *plan)
{
    stage_int(node, "num_heads", plan->heads / plan_folds(plan));
    if (plan->is_causal)
        stage_int(node, "unidirectional", 1);
    if (plan->masking == MASK_KEYS)
        stage_float(node, "mask_filter_value", (float)key_mask_filter(site));
}

static struct node *stage_packed(struct builder *b, struct site *site, const struct plan *plan,
                                 const struct parts *parts)
{
    const struct attention *a = &site->a;
    struct value *weight = build_packed_weight(b, plan);
    struct node *node = STAGE(b, OP_MS_ATTENTION, parts->operands[QUERY], weight,
                              build_packed_bias(b, plan), parts->key_mask, NULL, parts->bias);
    stage_runtime_attributes(node, site, plan);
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
    stage_runtime_attributes(node, site, plan);
    if (plan_needs_empty_form(site, plan))
        target_note(b->context, node, FORM_EMPTY_MULTI_HEAD);
    return node;
}

/* The total length, or each row's length less one. Every row is full, so the present is the Concat.
 */
static struct value *build_lengths(struct builder *b, struct site *site, const struct shape *fitted,
                                   bool by_row)
{
    struct {
        const struct graph *graph;
        struct dim keys, rows;
    } key = {b->graph, dim_resolve(fitted->dims[3]),
             by_row ? dim_resolve(fitted->dims[0]) : dim_of(-1)};
    struct value *value = context_recall(b->context, &key, sizeof key);
    if (value)
        return value;
    if (by_row) {
        struct value *total = build_lengths(b, site, fitted, false);
        value = BUILD(b, OP_SUB, total, build_scalar(b, DTYPE_I32, 1));
        value = BUILD(b, OP_EXPAND, value,
                      sizes_build(b, &site->sizes, &(struct shape){1, {fitted->dims[0]}}));
    } else {
        value = build_cast(b, sizes_build_scalar(b, &site->sizes, fitted->dims[3]), DTYPE_I32);
    }
    context_remember(b->context, &key, sizeof key, value);
    return value;
}

static struct node *stage_group_query(struct builder *b, struct site *site, const struct plan *plan,
                                      const struct parts *parts)
{
    struct value *const *x = parts->operands;
    struct shape fitted = parts->fitted;
    /* Each layer's cache has a length of its own, and the mask has one for all. */
    if (site->mask.is_right_padded && sizes_source(&site->sizes, site->mask.columns))
        fitted.dims[3] = site->mask.columns;
    struct value *lengths = build_lengths(b, site, &fitted, true);
    struct value *total = build_lengths(b, site, &fitted, false);
    struct value *sinks = site->a.sink.operand
                              ? build_reshape(b, sink_build(b, site, plan), INTS(plan->heads))
                              : NULL;
    struct node *node =
        STAGE(b, OP_MS_GROUP_QUERY_ATTENTION, x[QUERY], x[KEY], x[VALUE], parts->past[KEY],
              parts->past[VALUE], lengths, total, NULL, NULL, NULL, parts->bias, sinks);
    stage_int(node, "num_heads", plan->heads);
    stage_int(node, "kv_num_heads", plan->heads / plan->group);
    /* The releases that get a past wrong do not know this attribute, and so refuse the model. */
    if (parts->past[KEY] || site->a.cap != 0)
        stage_float(node, "softcap", (float)site->a.cap);
    if (site->a.cap != 0)
        target_note(b->context, node, FORM_GROUP_QUERY_WITH_CAP);
    if (sinks)
        target_note(b->context, node, FORM_GROUP_QUERY_WITH_SINKS);
    target_note(b->context, node, parts->past[KEY] ? FORM_GROUP_QUERY_WITH_PAST : FORM_GROUP_QUERY);
    return node;
}

static struct node *stage_standard(struct builder *b, const struct site *site,
                                   const struct plan *plan, const struct parts *parts)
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
    if (site->a.cap != 0)
        stage_float(node, "softcap", (float)site->a.cap);
    if (site->a.exposed)
        stage_int(node, "qk_matmul_output_mode", plan_output_mode(site, plan));
    if (plan_has_masked_cap(site, plan))
        target_note(b->context, node, FORM_MASKED_CAP);
    if (plan_has_empty_past(site, plan))
        target_note(b->context, node, FORM_EMPTY_PAST);
    if (plan_has_half_groups(site, plan))
        target_note(b->context, node, FORM_HALF_GROUPS_WITHOUT_PAST);
    return node;
}

static struct value *build_operand(struct builder *b, struct site *site, const struct route *route)
{
    struct value *operand =
        sizes_expand(b, &site->sizes, route->cut->value, &route->cut->expansion);
    value_refine(operand, operand->dtype, route->base);
    operand = relayout_build(b, &site->sizes, operand, &route->relayout);
    return build_cast(b, operand, site->a.dtype);
}

/* Concat takes an empty past of any batch, and the fused node does not. */
static struct value *build_past(struct builder *b, struct site *site, const struct plan *plan,
                                struct value *past)
{
    struct shape shape = value_shape(past);
    shape.dims[0] = plan->key_batch;
    return sizes_reshape(b, &site->sizes, past, &shape);
}

static void build_operands(struct builder *b, struct site *site, const struct plan *plan,
                           struct value *query_gate, struct parts *parts)
{
    struct value *query = gate_apply(b, build_operand(b, site, &plan->operands[QUERY]), query_gate);
    parts->operands[QUERY] = query = fit_query(b, site, plan, query);
    for (int i = KEY; i <= VALUE; i++) {
        parts->operands[i] = fit_key(b, site, plan, build_operand(b, site, &plan->operands[i]));
        if (plan->form == KEYS_CACHED)
            parts->past[i] = build_past(b, site, plan, site->cache.past[i]);
    }
    const struct value *key = parts->operands[KEY];
    parts->fitted.dims[0] = value_dim(query, 0);
    parts->fitted.dims[2] = value_dim(query, length_axis(query));
    parts->fitted.dims[3] = dim_add(value_dim(key, length_axis(key)),
                                    parts->past[KEY] ? value_dim(parts->past[KEY], 2) : dim_of(0));
}

static struct parts build_parts(struct builder *b, struct site *site, const struct plan *plan)
{
    struct masks masks = masks_build(b, site, plan);
    struct parts parts = {.result_gate = masks.result_gate,
                          .fitted = plan_shape(plan, site->a.queries, site->a.keys)};
    parts.fitted.dims[1] = dim_of(plan->heads / plan_folds(plan));
    if (plan->op == OP_MS_ATTENTION)
        parts.operands[QUERY] = build_packed_input(b, site, plan, plan->projections[QUERY].input);
    else
        build_operands(b, site, plan, masks.query_gate, &parts);
    if (masks.bias)
        *(plan->masking == MASK_BIAS ? &parts.bias : &parts.key_mask) =
            masking_build(b, site, plan, masks.bias, &parts.fitted);
    return parts;
}

static struct node *stage_fused(struct builder *b, struct site *site, const struct plan *plan,
                                const struct parts *parts)
{
    if (plan->op == OP_MS_ATTENTION)
        return stage_packed(b, site, plan, parts);
    if (plan->op == OP_MS_GROUP_QUERY_ATTENTION)
        return stage_group_query(b, site, plan, parts);
    return plan->op == OP_ATTENTION ? stage_standard(b, site, plan, parts)
                                    : stage_multi_head(b, site, plan, parts);
}

/*
 * ONNX Runtime works backwards from the outputs, and computes first the input whose node is listed
 * last. If that were the bias, every layer's bias would be made before the first layer runs.
 */
static void list_an_operand_last(struct node *fused)
{
    for (size_t i = fused->op == OP_MS_ATTENTION ? 1 : OPERAND_COUNT; i--;) {
        const struct value *operand = node_input(fused, i);
        struct node *producer = operand->producer;
        if (producer && producer->graph == fused->graph && producer->output_count == 1 &&
            value_only_reader(operand)) {
            node_unlist(producer);
            node_insert(producer, fused);
            return;
        }
    }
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
    /* This comes first, as the mask may be made from such a Shape, and the parts offer new sizes.
     */
    free_from_shape_uses(b, site, plan);
    struct parts parts = build_parts(b, site, plan);
    struct node *node = stage_fused(b, site, plan, &parts);
    stage_float(node, "scale", (float)plan_scale(site, plan));
    if (plan_settles_blind_queries(site, plan))
        target_note(b->context, node, FORM_ZEROS_FOR_BLIND_QUERIES);
    masking_note(site, plan, node, parts.bias, &parts.fitted);
    struct value *present[OPERAND_COUNT] = {0};
    for (int i = KEY;
         i <= VALUE && (plan->form == KEYS_CACHED || plan->op == OP_MS_GROUP_QUERY_ATTENTION); i++)
        present[i] = stage_output(b, node, (size_t)i);
    struct value *exposed = site->a.exposed ? stage_output(b, node, OPERAND_COUNT) : NULL;
    struct value *result = unfit(b, site, plan, stage_finish(node), &plan->result.base);
    result = build_cast(b, gate_apply(b, result, parts.result_gate), old->dtype);
    result = relayout_build(b, &site->sizes, result, &plan->result.relayout);

    for (int i = KEY; i <= VALUE && plan->form == KEYS_CACHED; i++)
        builder_replace(b, site->cache.present[i]->value, present[i]);
    if (exposed)
        builder_replace(b, site->a.exposed,
                        build_exposed(b, site, plan, exposed, parts.result_gate));
    builder_rewrite(b, old, result);
    if (parts.bias && !node->dead)
        list_an_operand_last(node);
}
