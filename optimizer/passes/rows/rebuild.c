#include "optimizer/passes/rows/rebuild.h"

#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/rewrite/reshape.h"
#include "optimizer/target/target.h"
#include "optimizer/weights/rearrange.h"

#define RANGE_OPSET 11

struct parts {
    struct value *operands[OPERAND_COUNT];
    struct value *operand_bias, *key_mask;
    struct sizes sizes;
    struct shape result; /* Without the guard. */
    bool is_guarded;
};

static bool has_only_result(const struct node *node, size_t first_unknown_input)
{
    for (size_t i = first_unknown_input; i < node->input_count; i++)
        if (node_input(node, i))
            return false;
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i] && (node->outputs[i]->uses || node->outputs[i]->pinned))
            return false;
    return node_input(node, 0)->rank == 3 && !node->is_sharded &&
           node_int(node, "num_heads", 0) > 0;
}

static bool has_plain_mask(const struct node *node)
{
    const struct value *mask = node_input(node, op_rows[node->op].key_mask_input);
    return !mask || mask->rank == 2;
}

/* The CPU provider is the one whose forms are measured. */
static bool can_rebuild(const struct context *context, const struct node *node)
{
    return context->options->target == TARGET_CPU && context->model->opset >= RANGE_OPSET &&
           target_has(context, OP_MS_MULTI_HEAD_ATTENTION) && node_output(node, 0) &&
           node->outputs[0]->dtype == DTYPE_F32;
}

bool attention_has_projections(const struct context *context, const struct node *node)
{
    if (node->op != OP_MS_ATTENTION || !can_rebuild(context, node) || !has_only_result(node, 4) ||
        node_int(node, "do_rotary", 0) || node_attr(node, "qkv_hidden_sizes", ATTR_INTS))
        return false;
    struct tensor *weight = value_tensor(node_input(node, 1));
    return weight && weight->rank == 2 && weight->count && weight->dims[1] % OPERAND_COUNT == 0 &&
           weight->dtype == DTYPE_F32 && blob_depth(&weight->data) + 1 < RECIPE_MAX_DEPTH &&
           tensor_open(context->model, weight);
}

bool attention_can_split(const struct context *context, const struct node *node)
{
    if (!attention_has_projections(context, node) || !has_plain_mask(node))
        return false;
    /* This kernel takes a mask of one column and ignores it. Ours are made with every column. */
    const struct value *mask = node_input(node, op_rows[node->op].key_mask_input);
    return !mask || node->is_new ||
           dim_equal(value_dim(mask, 1), value_dim(node_input(node, 0), 1));
}

/* Layers that share a weight share its parts. */
struct value *build_projection(struct builder *b, const struct node *node, struct value *rows,
                               int operand)
{
    const struct value *packed = node_input(node, 1);
    const uint32_t key[] = {packed->id, (uint32_t)operand};
    struct value *weight = context_recall(b->context, key, sizeof key);
    if (!weight) {
        struct arena *arena = b->graph->model->arena;
        const struct tensor *all = packed->tensor;
        int64_t columns = all->dims[1] / OPERAND_COUNT;
        uint64_t size = (uint64_t)columns * sizeof(float);
        struct blob part =
            blob_cut_rows(arena, all->data, (uint64_t)all->dims[0], (uint64_t)operand * size, size);
        weight = build_tensor_in(
            b, packed->graph, tensor_create(arena, DTYPE_F32, INTS(all->dims[0], columns), part));
        context_remember(b->context, key, sizeof key, weight);
    }
    return BUILD(b, OP_MAT_MUL, rows, weight);
}

/* No rows become one row with no tokens. */
static struct value *guard(struct builder *b, struct parts *parts, struct value *x)
{
    struct shape target = value_shape(x);
    target.dims[0] = dim_max(parts->result.dims[0], dim_of(1));
    target.dims[1] = dim_of(-1);
    return BUILD(b, OP_RESHAPE, x, sizes_build(b, &parts->sizes, &target));
}

/*
 * Unlike ms.Attention, MultiHeadAttention crashes on an empty batch in older releases. The guard is
 * cheap here, so it also spares a batch that only those releases refuse in the original.
 */
static void gather_parts(struct builder *b, const struct node *node, struct parts *parts)
{
    bool was_packed = node->op == OP_MS_ATTENTION;
    parts->operand_bias = node_input(node, was_packed ? 2 : 3);
    parts->key_mask = node_input(node, op_rows[node->op].key_mask_input);
    parts->result = value_shape(parts->operands[QUERY]);
    sizes_init(&parts->sizes, b->graph);
    parts->sizes.computes = true;
    sizes_offer(&parts->sizes, parts->operands[KEY]);
    sizes_offer(&parts->sizes, parts->operands[QUERY]);
    parts->is_guarded = was_packed && !target_allows(b->context, FORM_EMPTY_MULTI_HEAD) &&
                        !dim_is_positive(parts->result.dims[0], FOOTING_PROOF);
    if (!parts->is_guarded)
        return;
    for (int i = QUERY; i <= VALUE; i++) {
        parts->operands[i] = guard(b, parts, parts->operands[i]);
        sizes_offer(&parts->sizes, parts->operands[i]);
    }
    if (parts->key_mask)
        parts->key_mask = guard(b, parts, parts->key_mask);
}

static struct value *unguard(struct builder *b, struct parts *parts, struct value *x)
{
    if (b->graph->model->opset >= ALLOW_ZERO_OPSET) {
        x = sizes_reshape_plainly(b, &parts->sizes, x, &parts->result);
    } else {
        /* Once the spare row is cut off, each 0 in the target copies a 0. */
        struct shape rows = {1, {parts->result.dims[0]}};
        x = BUILD(b, OP_SLICE, x, build_ints(b, INTS(0)), sizes_build(b, &parts->sizes, &rows));
        x = BUILD(b, OP_RESHAPE, x, sizes_build(b, &parts->sizes, &parts->result));
    }
    value_refine(x, x->dtype, parts->result);
    return x;
}

/* With a bias, that holds all the masking. */
static struct value *build_multi_head(struct builder *b, const struct node *old,
                                      struct parts *parts, struct value *bias)
{
    struct value *const *x = parts->operands;
    struct node *node = STAGE(b, OP_MS_MULTI_HEAD_ATTENTION, x[QUERY], x[KEY], x[VALUE],
                              parts->operand_bias, bias ? NULL : parts->key_mask, bias);
    stage_int(node, "num_heads", node_int(old, "num_heads", 0));
    if (!bias && node_int(old, "unidirectional", 0))
        stage_int(node, "unidirectional", 1);
    if (!bias && parts->key_mask)
        stage_float(node, "mask_filter_value",
                    node_float(old, "mask_filter_value", DEFAULT_FILTER));
    if (node_attr(old, "scale", ATTR_FLOAT))
        stage_float(node, "scale", node_float(old, "scale", 0));
    node->release = old->release;
    if (old->op == OP_MS_ATTENTION && !parts->is_guarded &&
        !dim_is_positive(parts->result.dims[0], FOOTING_OLDER_RUNTIME))
        target_note(b->context, node, FORM_EMPTY_MULTI_HEAD);
    struct value *result = stage_finish(node);
    return parts->is_guarded ? unguard(b, parts, result) : result;
}

struct value *build_split_attention(struct builder *b, const struct node *node,
                                    struct value *const *operands)
{
    struct arena *scratch = b->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct parts parts = {.operands = {operands[QUERY], operands[KEY], operands[VALUE]}};
    gather_parts(b, node, &parts);
    struct value *result = build_multi_head(b, node, &parts, NULL);
    arena_rewind(scratch, mark);
    return result;
}

static bool multi_head_can_select(const struct context *context, const struct node *node)
{
    const struct value *query = node_input(node, QUERY);
    const struct value *key = node_input(node, KEY);
    const struct value *bias = node_input(node, op_rows[node->op].bias_input);
    return can_rebuild(context, node) && has_only_result(node, 6) && has_plain_mask(node) && key &&
           key->rank == 3 && node_input(node, VALUE) &&
           dim_equal(value_dim(query, 1), value_dim(key, 1)) &&
           (!bias || (bias->rank == 4 && !dim_is(value_dim(bias, 2), 1)));
}

bool attention_can_select(const struct context *context, const struct selection *s)
{
    const struct node *node = s->source->producer;
    if (s->axes != 2 || s->places != 1 || !node || node->graph != s->node->graph ||
        node->outputs[0] != s->source || value_only_reader(s->source) != s->entry ||
        s->source->pinned)
        return false;
    return node->op == OP_MS_MULTI_HEAD_ATTENTION ? multi_head_can_select(context, node)
                                                  : attention_can_split(context, node);
}

static struct value *build_positions(struct builder *b, struct parts *parts, struct dim count)
{
    return BUILD(b, OP_RANGE, build_scalar(b, DTYPE_I64, 0),
                 sizes_build_scalar(b, &parts->sizes, count), build_scalar(b, DTYPE_I64, 1));
}

static struct value *build_place(struct builder *b, const struct selection *s, struct parts *parts)
{
    int64_t place = 0;
    if (dim_constant(s->first, &place) && place >= 0)
        return build_ints(b, &place, 1);
    struct value *all = build_positions(b, parts, value_dim(s->source, 1));
    return build_unsqueeze(b, selection_apply_along(b, s, all, 0), INTS(1));
}

/* The kernels' causal flag cannot tell where one query stands, and older key masks need them all.
 */
static struct value *build_query_bias(struct builder *b, const struct selection *s,
                                      struct parts *parts)
{
    const struct node *node = s->source->producer;
    struct value *given = node_input(node, op_rows[node->op].bias_input);
    struct value *zero = build_scalar(b, DTYPE_F32, 0);
    struct value *bias = given ? selection_apply_along(b, s, given, 2) : zero;
    struct dim keys = value_dim(parts->operands[KEY], 1);
    if (parts->key_mask) {
        struct value *mask = build_unsqueeze(b, parts->key_mask, INTS(1, 2));
        double filter = node_float(node, "mask_filter_value", DEFAULT_FILTER);
        struct value *is_seen = BUILD(b, OP_GREATER, mask, build_scalar(b, mask->dtype, 0));
        struct value *term = BUILD(b, OP_WHERE, is_seen, zero, build_scalar(b, DTYPE_F32, filter));
        bias = given ? BUILD(b, OP_ADD, bias, term) : term;
    }
    if (node_int(node, "unidirectional", 0) && !dim_is(s->first, -1)) {
        struct value *own = build_place(b, s, parts);
        struct value *is_future = BUILD(b, OP_GREATER, build_positions(b, parts, keys), own);
        bias = BUILD(b, OP_WHERE, is_future, build_scalar(b, DTYPE_F32, -INFINITY), bias);
    }
    const struct value *query = parts->operands[QUERY];
    struct dim heads = dim_of(node_int(node, "num_heads", 0));
    struct shape full = {4, {value_dim(query, 0), heads, value_dim(query, 1), keys}};
    return BUILD(b, OP_EXPAND, bias, sizes_build(b, &parts->sizes, &full));
}

struct value *build_selected_attention(struct builder *b, const struct selection *s)
{
    const struct node *node = s->source->producer;
    struct arena *scratch = b->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct parts parts = {.is_guarded = false};
    for (int i = QUERY; i <= VALUE; i++) {
        bool is_packed = node->op == OP_MS_ATTENTION;
        struct value *x = node_input(node, is_packed ? 0 : (size_t)i);
        x = i == QUERY ? selection_apply(b, s, x) : x;
        parts.operands[i] = is_packed ? build_projection(b, node, x, i) : x;
    }
    gather_parts(b, node, &parts);
    struct value *result = build_multi_head(b, node, &parts, build_query_bias(b, s, &parts));
    arena_rewind(scratch, mark);
    return result;
}
