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
    struct node *node;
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
        if (!is_plain_attribute(attr))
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

static bool require_agreement(const struct trial *t)
{
    struct value *const *x = t->inputs;
    struct value *const *past = x + FIRST_PAST;
    bool agrees = require(t, length_of(x[KEY]), length_of(x[VALUE])) &&
                  (!*past || require(t, length_of(past[0]), length_of(past[1])));
    for (size_t i = KEY; agrees && i < INPUT_COUNT; i++)
        agrees = i == MASK || !x[i] || require(t, value_dim(x[QUERY], 0), value_dim(x[i], 0));
    struct dim keys = dim_add(length_of(x[KEY]), *past ? length_of(*past) : dim_of(0));
    return agrees && (!x[MASK] || require(t, keys, value_dim(x[MASK], -1)));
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
    x = BUILD(b, OP_EXPAND, build_unsqueeze(b, x, INTS(2)), build_ints(b, INTS(1, 1, group, 1, 1)));
    return build_reshape(b, x, INTS(0, t->heads[QUERY], -1, size));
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

static struct value *spell_mask(struct trial *t, struct value *scores, struct value *hidden)
{
    struct value *mask = t->inputs[MASK];
    struct value *masked = mask->dtype == DTYPE_BOOL ? BUILD(&t->b, OP_WHERE, mask, scores, hidden)
                                                     : BUILD(&t->b, OP_ADD, scores, mask);
    for (int axis = 0; axis < 4; axis++)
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

/* These measure faster. MultiHeadAttention does so only with a long cache, and loses otherwise. */
static bool is_faster(const struct trial *t, const struct site *site, const struct plan *plan)
{
    if (plan->op == OP_MS_GROUP_QUERY_ATTENTION)
        return true;
    return site->context->options->target == TARGET_CPU &&
           (plan->op == OP_MS_ATTENTION ||
            (plan->op == OP_ATTENTION && plan->group > t->heads[QUERY] / t->heads[KEY]));
}

void standard_lower(struct context *context, struct node *node)
{
    struct trial t = {.b = builder_at(context, node), .node = node};
    struct reason unused = {0};
    if (!target_has(context, OP_MS_MULTI_HEAD_ATTENTION) || !read_node(&t) ||
        !require_agreement(&t))
        return;
    struct site *site = site_create(context, spell_out(&t));
    struct plan *plan = NEW(context->model->scratch, struct plan, 1);
    connect_inputs(&t, false);
    site->a.was_fused = true;
    bool is_read = site_analyze(site, &unused);
    site->a.scale = node_float(node, "scale", (float)(1 / sqrt((double)t.sizes[QUERY])));
    if (is_read && plan_choose(site, plan, &unused) && is_faster(&t, site, plan))
        plan_carry_out(site, plan);
    else
        put_back(&t);
    builder_commit(&t.b);
}
