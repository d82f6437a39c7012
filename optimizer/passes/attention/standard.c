/*
 * A standard Attention that the model already has is spelled out on trial, and analysed like any
 * other block. If the plan for it is no faster, the node is put back.
 */
#include <math.h>
#include <string.h>

#include "optimizer/ir/edit.h"
#include "optimizer/passes/attention/plan.h"

enum { MASK = 3, FIRST_PAST = 4, INPUT_COUNT = 6 };

struct trial {
    struct builder b;
    struct node *node, *scoring;
    bool has_kernel;
    struct sizes dims;
    int64_t heads[OPERAND_COUNT], sizes[OPERAND_COUNT];
    struct value *inputs[INPUT_COUNT];
    struct value *outputs[OPERAND_COUNT], *stand_ins[OPERAND_COUNT]; /* Those that were swapped. */
};

/* Others, such as a window, are only taken at the values that turn them off. */
static bool is_plain_attribute(const struct attr *attr)
{
    static const char *const read[] = {"scale", "is_causal", "q_num_heads", "kv_num_heads",
                                       "qk_matmul_output_mode"};
    for (size_t i = 0; i < COUNT_OF(read); i++)
        if (!strcmp(attr->name, read[i]))
            return true;
    if (attr->type == ATTR_FLOAT)
        return !strcmp(attr->name, "softcap") && attr->real == 0;
    return attr->type == ATTR_INT &&
           (strcmp(attr->name, "softmax_precision")
                ? strstr(attr->name, "_window_size") && attr->integer == -1
                : attr->integer == DTYPE_F32);
}

static bool read_heads(struct trial *t, size_t operand)
{
    const struct value *x = t->inputs[operand];
    int64_t *heads = &t->heads[operand];
    *heads = node_int(t->node, operand == QUERY ? "q_num_heads" : "kv_num_heads", 0);
    if (!x || x->dtype != t->inputs[QUERY]->dtype || x->rank != t->inputs[QUERY]->rank ||
        (x->rank != 3 && (x->rank != 4 || !dim_constant(value_dim(x, 1), heads))) || *heads < 1 ||
        *heads > INT16_MAX)
        return false;
    struct dim size = dim_div_exact(value_dim(x, -1), dim_of(x->rank == 3 ? *heads : 1));
    return dim_constant(size, &t->sizes[operand]) && t->sizes[operand] > 0 &&
           t->sizes[operand] <= INT16_MAX;
}

/* A present comes with its past, and is not wanted without one. */
static bool has_plain_cache(const struct trial *t, size_t operand)
{
    const struct value *past = t->inputs[FIRST_PAST + operand - KEY];
    if (!past != !t->inputs[FIRST_PAST] || !past != !node_output(t->node, operand))
        return false;
    return !past || (past->rank == 4 && past->dtype == t->inputs[QUERY]->dtype &&
                     dim_is(value_dim(past, 1), t->heads[operand]) &&
                     dim_is(value_dim(past, 3), t->sizes[operand]));
}

static struct dim length_of(const struct value *x)
{
    return value_dim(x, length_axis(x));
}

static bool read_node(struct trial *t)
{
    const struct node *node = t->node;
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        if (!is_plain_attribute(attr) || attr_is_odd_switch(attr))
            return false;
    for (size_t i = 0; i < INPUT_COUNT; i++)
        t->inputs[i] = node_input(node, i);
    const struct value *mask = t->inputs[MASK];
    if (node->is_sharded || !node_output(node, 0) || node_input(node, INPUT_COUNT) ||
        node_output(node, OPERAND_COUNT) || !read_heads(t, QUERY) || !read_heads(t, KEY) ||
        !read_heads(t, VALUE) || !has_plain_cache(t, KEY) || !has_plain_cache(t, VALUE))
        return false;
    /* Releases align the causal mask differently unless each query has a new key. */
    return dtype_is_float(t->inputs[QUERY]->dtype) && t->heads[KEY] == t->heads[VALUE] &&
           t->heads[QUERY] % t->heads[KEY] == 0 && t->sizes[QUERY] == t->sizes[KEY] &&
           (!node_int(node, "is_causal", 0) ||
            dim_equal(length_of(t->inputs[QUERY]), length_of(t->inputs[KEY]))) &&
           (!mask || (mask->rank >= 2 && mask->rank <= 4 &&
                      (mask->dtype == DTYPE_BOOL || mask->dtype == t->inputs[QUERY]->dtype)));
}

/* The operator fails unless the two are equal. */
static bool require(const struct trial *t, struct dim x, struct dim y)
{
    dims_suppose(t->node->graph->model->dims, x, y);
    return dim_equal(x, y);
}

static struct dim total_length(const struct trial *t, size_t operand)
{
    const struct value *past = t->inputs[FIRST_PAST + operand - KEY];
    return dim_add(length_of(t->inputs[operand]), past ? length_of(past) : dim_of(0));
}

/* The kernel checks more than the function body does. */
static bool require_agreement(const struct trial *t)
{
    struct value *const *x = t->inputs;
    bool agrees = !t->has_kernel || require(t, length_of(x[KEY]), length_of(x[VALUE]));
    for (size_t i = KEY; agrees && t->has_kernel && i < INPUT_COUNT; i++)
        agrees = i == MASK || !x[i] || require(t, value_dim(x[QUERY], 0), value_dim(x[i], 0));
    bool covers_keys =
        t->has_kernel || t->b.context->options->assumptions & ASSUMPTION_BIT(ASSUME_RIGHT_PADDING);
    return agrees && require(t, total_length(t, KEY), total_length(t, VALUE)) &&
           (!x[MASK] || !covers_keys || require(t, total_length(t, KEY), value_dim(x[MASK], -1)));
}

static struct value *take_output(struct trial *t, size_t index, struct value *stand_in)
{
    t->outputs[index] = t->node->outputs[index];
    t->stand_ins[index] = stand_in;
    value_swap_producers(t->outputs[index], stand_in);
    return t->outputs[index];
}

/* As [batch, the queries' heads, length, size], after its past. */
static struct value *spell_operand(struct trial *t, size_t operand)
{
    struct builder *b = &t->b;
    struct value *x = t->inputs[operand];
    int64_t size = t->sizes[operand];
    int64_t group = t->heads[QUERY] / t->heads[operand];
    if (x->rank == 3)
        x = build_transpose(
            b, BUILD(b, OP_RESHAPE, x, build_ints(b, INTS(0, 0, t->heads[operand], size))),
            INTS(0, 2, 1, 3));
    if (operand != QUERY && t->inputs[FIRST_PAST])
        x = take_output(t, operand,
                        build_concat(b, 2, VALUES(t->inputs[FIRST_PAST + operand - KEY], x)));
    if (group == 1)
        return x;
    struct shape repeated = value_shape(x);
    repeated.dims[1] = dim_of(t->heads[QUERY]);
    sizes_offer(&t->dims, x);
    x = BUILD(b, OP_EXPAND, build_unsqueeze(b, x, INTS(2)), build_ints(b, INTS(1, 1, group, 1, 1)));
    return sizes_reshape(b, &t->dims, x, &repeated);
}

static struct value *spell_past_keys(struct trial *t, struct value *query, struct value *key)
{
    struct builder *b = &t->b;
    struct value *queries = build_slice(b, BUILD(b, OP_SHAPE, query), 0, 2, 3);
    struct value *keys = build_slice(b, BUILD(b, OP_SHAPE, key), 0, 2, 3);
    struct value *all = BUILD(b, OP_EXPAND, build_scalar(b, DTYPE_BOOL, 1),
                              build_concat(b, 0, VALUES(queries, keys)));
    struct node *triangle =
        STAGE(b, OP_TRILU, all, build_squeeze(b, BUILD(b, OP_SUB, keys, queries), INTS(0)));
    stage_int(triangle, "upper", 0);
    return stage_finish(triangle);
}

/* A mask that is too short hides the keys after it. */
static struct value *spell_full_mask(struct trial *t, struct value *hidden)
{
    struct builder *b = &t->b;
    struct value *mask = t->inputs[MASK];
    struct shape shape = value_shape(mask);
    struct shape keys = {1, {total_length(t, KEY)}};
    if (dim_equal(shape.dims[shape.rank - 1], keys.dims[0]))
        return mask;
    struct value *length = build_slice(b, BUILD(b, OP_SHAPE, mask), 0, -1, INT64_MAX);
    struct value *missing = BUILD(b, OP_SUB, sizes_build(b, &t->dims, &keys), length);
    struct value *pads = build_concat(b, 0, VALUES(build_ints(b, INTS(0)), missing));
    mask = BUILD(b, OP_PAD, mask, pads, mask->dtype == DTYPE_BOOL ? NULL : hidden,
                 build_ints(b, INTS(-1)));
    shape.dims[shape.rank - 1] = keys.dims[0];
    value_refine(mask, mask->dtype, shape);
    return mask;
}

static struct value *spell_mask(struct trial *t, struct value *scores, struct value *hidden)
{
    struct value *mask = spell_full_mask(t, hidden);
    struct value *masked = mask->dtype == DTYPE_BOOL ? BUILD(&t->b, OP_WHERE, mask, scores, hidden)
                                                     : BUILD(&t->b, OP_ADD, scores, mask);
    for (int axis = 0; t->has_kernel && axis < 4; axis++)
        require(t, value_dim(scores, axis), value_dim(masked, axis));
    return masked;
}

/* Gives the node's outputs to new nodes, and returns their Softmax. */
static struct node *spell_out(struct trial *t)
{
    struct builder *b = &t->b;
    struct value *x[OPERAND_COUNT];
    for (size_t i = QUERY; i <= VALUE; i++)
        x[i] = spell_operand(t, i);
    enum dtype dtype = x[QUERY]->dtype;
    struct value *hidden = build_scalar(b, dtype, -INFINITY);
    struct value *p = BUILD(b, OP_MAT_MUL, x[QUERY], build_transpose(b, x[KEY], INTS(0, 1, 3, 2)));
    t->scoring = p->producer;
    if (t->inputs[MASK])
        p = spell_mask(t, p, hidden);
    if (node_int(t->node, "is_causal", 0))
        p = BUILD(b, OP_WHERE,
                  spell_past_keys(t, x[QUERY], t->outputs[KEY] ? t->outputs[KEY] : x[KEY]), p,
                  hidden);
    struct node *softmax = STAGE(b, OP_SOFTMAX, p);
    p = stage_finish(softmax);
    if (t->inputs[MASK])
        p = BUILD(b, OP_WHERE, BUILD(b, OP_IS_NAN, p), build_scalar(b, dtype, 0), p);
    struct value *y = BUILD(b, OP_MAT_MUL, p, x[VALUE]);
    if (t->inputs[QUERY]->rank == 3)
        y = build_reshape(b, build_transpose(b, y, INTS(0, 2, 1, 3)),
                          INTS(0, 0, t->heads[QUERY] * t->sizes[VALUE]));
    take_output(t, 0, y);
    return softmax;
}

static void connect_inputs(struct trial *t, bool is_connected)
{
    for (size_t i = 0; i < INPUT_COUNT && i < t->node->input_count; i++)
        use_set(&t->node->inputs[i], is_connected ? t->inputs[i] : NULL);
}

static void put_back(struct trial *t)
{
    connect_inputs(t, true);
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        if (t->outputs[i])
            value_swap_producers(t->outputs[i], t->stand_ins[i]);
}

/* These measure faster. MultiHeadAttention beats the kernel only with a long cache. */
static bool is_faster(const struct trial *t, const struct site *site, const struct plan *plan)
{
    if (plan->op == OP_MS_GROUP_QUERY_ATTENTION)
        return true;
    if (site->context->options->target != TARGET_CPU)
        return false;
    if (plan->op == OP_ATTENTION)
        return t->has_kernel && plan->group > t->heads[QUERY] / t->heads[KEY];
    return plan->op == OP_MS_ATTENTION || !t->has_kernel;
}

/* False if a length of the keys cannot be had from them. */
static bool offer_dims(struct trial *t)
{
    sizes_init(&t->dims, t->node->graph);
    t->dims.computes = true;
    for (size_t i = 0; i < INPUT_COUNT; i++)
        if (t->inputs[i])
            sizes_offer(&t->dims, t->inputs[i]);
    return sizes_can_build(&t->dims, &(struct shape){1, {total_length(t, KEY)}});
}

void standard_lower(struct context *context, struct node *node)
{
    struct trial t = {.b = builder_at(context, node),
                      .node = node,
                      .has_kernel = target_has_attention_kernel(context)};
    struct reason unused = {0};
    if (!target_has(context, OP_MS_MULTI_HEAD_ATTENTION) || !read_node(&t) ||
        !require_agreement(&t) || !offer_dims(&t))
        return;
    struct site *site = site_create(context, spell_out(&t));
    struct plan *plan = NEW(context->model->scratch, struct plan, 1);
    connect_inputs(&t, false);
    site->a.was_fused = t.has_kernel;
    /* A mask that is a product may pass for the scores, but the node's scale is not meant for it.
     */
    bool is_read = site_analyze(site, &unused) && site->a.scoring == t.scoring;
    site->a.scale = node_float(node, "scale", (float)(1 / sqrt((double)t.sizes[QUERY])));
    if (is_read && plan_choose(site, plan, &unused) && is_faster(&t, site, plan))
        plan_carry_out(site, plan);
    else
        put_back(&t);
    builder_commit(&t.b);
}
