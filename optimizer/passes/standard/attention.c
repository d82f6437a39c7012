/* ms.Attention and ms.MultiHeadAttention, as the CPU's kernels compute them. */
#include <float.h>
#include <math.h>

#include "optimizer/passes/standard/standard.h"

#define DEFAULT_FILL (-10000.0F)

struct value *spell_attention(struct spelling *s, const struct scoring *a)
{
    struct builder *b = s->b;
    double scale = node_float(s->node, "scale", 0);
    double cap = node_float(s->node, "softcap", 0);
    struct value *query =
        spell_scaled(b, a->query, s->dtype, scale != 0 ? scale : 1 / sqrt((double)a->size));
    struct value *key = build_transpose(b, a->key, INTS(0, 1, 3, 2));
    struct value *scores = build_cast(b, BUILD(b, OP_MAT_MUL, query, key), wide_type(s));
    if (cap > 0) {
        scores = BUILD(b, OP_DIV, scores, build_scalar(b, wide_type(s), cap));
        scores = spell_scaled(b, BUILD(b, OP_TANH, scores), wide_type(s), cap);
    }
    struct node *softmax = STAGE(b, OP_SOFTMAX, spell_sum(b, scores, a->bias));
    stage_int(softmax, "axis", -1);
    struct value *shares = build_cast(b, stage_finish(softmax), s->dtype);
    return spell_merged(b, BUILD(b, OP_MAT_MUL, shares, a->value), a->value_width);
}

static struct value *filled(struct spelling *s, struct value *visible, struct value *bias,
                            double fill)
{
    bias = bias ? bias : build_scalar(s->b, wide_type(s), 0);
    return BUILD(s->b, OP_WHERE, visible, bias, build_scalar(s->b, wide_type(s), fill));
}

struct value *spell_hidden(struct spelling *s, struct value *visible, struct value *bias)
{
    return filled(s, visible, bias, -FLT_MAX);
}

static bool check_key_mask(struct spelling *s, const struct value *mask)
{
    return !mask || (mask->rank >= 1 && mask->rank <= 3) || decline_shape_of(s, mask);
}

static struct value *for_each_row(struct builder *b, struct value *list, struct value *indices)
{
    return build_unsqueeze(b, build_gather(b, list, 0, indices), INTS(1, 2, 3));
}

/* The list has each row's end. If it is twice as long as the batch, their starts follow. */
static struct value *within_bounds(struct builder *b, struct value *list, struct value *key)
{
    list = build_cast(b, list, DTYPE_I64);
    struct value *keys = spell_count(b, spell_length(b, key, 2));
    if (dim_equal(value_dim(list, 0), value_dim(key, 0)))
        return BUILD(b, OP_LESS, keys, build_unsqueeze(b, list, INTS(1, 2, 3)));
    struct value *batch = spell_length(b, key, 0);
    struct value *rows = spell_count(b, batch);
    struct value *before_end = BUILD(b, OP_LESS, keys, for_each_row(b, list, rows));
    struct value *twice = BUILD(b, OP_ADD, batch, batch);
    struct value *has_starts = BUILD(b, OP_EQUAL, spell_length(b, list, 0), twice);
    struct value *doubled = build_concat(b, 0, VALUES(list, list));
    struct value *starts = for_each_row(b, doubled, BUILD(b, OP_ADD, rows, batch));
    struct value *early = BUILD(b, OP_AND, has_starts, BUILD(b, OP_LESS, keys, starts));
    return BUILD(b, OP_AND, before_end, BUILD(b, OP_NOT, early));
}

static struct value *has_one_column(struct builder *b, struct value *mask)
{
    struct value *columns = spell_length(b, mask, 1);
    return BUILD(b, OP_EQUAL, columns, build_scalar(b, DTYPE_I64, 1));
}

static struct value *key_bias(struct spelling *s, struct value *mask, struct value *key)
{
    struct builder *b = s->b;
    /* The kernel ignores a single column. */
    if (!mask || (mask->rank == 2 && dim_is(value_dim(mask, 1), 1)))
        return NULL;
    struct value *visible = NULL;
    if (mask->rank == 1) {
        visible = within_bounds(b, mask, key);
    } else {
        visible = BUILD(b, OP_GREATER, mask, build_scalar(b, DTYPE_I32, 0));
        if (mask->rank == 2 && s->node->op == OP_MS_ATTENTION &&
            !dim_equal(value_dim(mask, 1), value_dim(key, 2)))
            visible = BUILD(b, OP_OR, visible, has_one_column(b, mask));
        visible = mask->rank == 2 ? build_unsqueeze(b, visible, INTS(1, 2))
                                  : build_unsqueeze(b, visible, INTS(1));
    }
    return filled(s, visible, NULL, node_float(s->node, "mask_filter_value", DEFAULT_FILL));
}

/* Query i sees the keys up to past + i. Given more new keys than queries, the last one sees all. */
static struct value *causal(struct spelling *s, const struct scoring *a, struct value *new_keys)
{
    struct builder *b = s->b;
    struct value *queries = spell_length(b, a->query, 2);
    struct value *total = spell_length(b, a->key, 2);
    struct value *past = BUILD(b, OP_SUB, total, spell_length(b, new_keys, 2));
    struct value *rows = build_unsqueeze(b, spell_count(b, queries), INTS(1));
    struct value *own = BUILD(b, OP_ADD, rows, past);
    struct value *visible = BUILD(b, OP_NOT, BUILD(b, OP_GREATER, spell_count(b, total), own));
    if (dim_equal(value_dim(a->query, 2), value_dim(new_keys, 2)))
        return visible;
    struct value *last = BUILD(b, OP_SUB, queries, build_scalar(b, DTYPE_I64, 1));
    return BUILD(b, OP_OR, visible, BUILD(b, OP_EQUAL, rows, last));
}

/* `a` has the new keys and values, and gets the cached ones before them. */
static struct value *attend(struct spelling *s, struct scoring *a, struct value *mask,
                            struct value *const past[2])
{
    struct builder *b = s->b;
    struct value *new_keys = a->key;
    if (past[0]) {
        a->key = build_concat(b, 2, VALUES(past[0], a->key));
        a->value = build_concat(b, 2, VALUES(past[1], a->value));
    }
    a->bias = key_bias(s, mask, a->key);
    if (node_int(s->node, "unidirectional", 0))
        a->bias = spell_hidden(s, causal(s, a, new_keys), a->bias);
    if (operand(s, 5))
        a->bias = spell_sum(b, a->bias, build_cast(b, operand(s, 5), wide_type(s)));
    return spell_attention(s, a);
}

static bool check_heads(struct spelling *s, int64_t heads, const int64_t widths[3])
{
    for (size_t i = 0; i < 3; i++)
        if (heads < 1 || widths[i] < heads || widths[i] > LARGEST_DIM || widths[i] % heads)
            return decline_feature(s, "heads that do not divide its width");
    return true;
}

static bool packed_widths(struct spelling *s, int64_t widths[3])
{
    const struct attr *sizes = node_attr(s->node, "qkv_hidden_sizes", ATTR_INTS);
    int64_t all = 0;
    bool listed = sizes && sizes->count == 3;
    if (!listed && !known_dim(s, operand(s, 1), 1, &all))
        return false;
    for (size_t i = 0; i < 3; i++)
        widths[i] = listed ? sizes->ints[i] : all / 3;
    return true;
}

bool spell_packed_attention(struct spelling *s)
{
    struct builder *b = s->b;
    int64_t heads = node_int(s->node, "num_heads", 0);
    int64_t widths[3];
    if (!lacks_attribute(s, "do_rotary") || !lacks_attribute(s, "past_present_share_buffer") ||
        !packed_widths(s, widths) || !check_heads(s, heads, widths) ||
        !check_key_mask(s, operand(s, 3)))
        return false;
    struct value *all = BUILD(b, OP_MAT_MUL, operand(s, 0), operand(s, 1));
    all = spell_sum(b, all, operand(s, 2));
    struct value *parts[3];
    for (int64_t i = 0, start = 0; i < 3; start += widths[i++])
        parts[i] = spell_heads(b, build_slice(b, all, 2, start, start + widths[i]), heads,
                               widths[i] / heads);
    struct value *past[2] = {0};
    for (size_t i = 0; i < 2 && operand(s, 4); i++)
        past[i] = build_gather(b, operand(s, 4), 0, build_scalar(b, DTYPE_I64, (double)i));
    struct scoring a = {parts[0], parts[1], parts[2], NULL, widths[0] / heads, widths[2]};
    s->results[0] = attend(s, &a, operand(s, 3), past);
    struct value *keys = build_unsqueeze(b, a.key, INTS(0));
    s->results[1] = build_concat(b, 0, VALUES(keys, build_unsqueeze(b, a.value, INTS(0))));
    return true;
}

static bool multi_head_widths(struct spelling *s, int64_t heads, int64_t widths[3])
{
    for (size_t i = 0; i < 3; i++) {
        const struct value *x = operand(s, i);
        if (!x)
            return decline_feature(s, "packed inputs");
        if (x->rank != 3 && (x->rank != 4 || !i))
            return decline_shape_of(s, x);
        if (!known_dim(s, x, -1, &widths[i]))
            return false;
        if (x->rank == 4 && heads > 0 && heads <= LARGEST_DIM)
            widths[i] *= heads;
    }
    return check_heads(s, heads, widths);
}

bool spell_multi_head_attention(struct spelling *s)
{
    struct builder *b = s->b;
    int64_t heads = node_int(s->node, "num_heads", 0);
    int64_t widths[3] = {0};
    struct value *past[2] = {operand(s, 6), operand(s, 7)};
    if (!lacks_input(s, 8, "past_sequence_length") || !lacks_input(s, 9, "cache_indirection") ||
        !multi_head_widths(s, heads, widths) || !check_key_mask(s, operand(s, 4)))
        return false;
    /* The CPU ignores such a past, and CUDA refuses it. */
    if ((past[0] || past[1]) && !(past[0] && past[1] && node_output(s->node, 1)))
        return decline_feature(s, "a past and no present");
    struct value *parts[3];
    for (int64_t i = 0, start = 0; i < 3; start += widths[i++]) {
        parts[i] = operand(s, (size_t)i);
        if (parts[i]->rank == 4)
            continue;
        if (operand(s, 3))
            parts[i] =
                spell_sum(b, parts[i], build_slice(b, operand(s, 3), 0, start, start + widths[i]));
        parts[i] = spell_heads(b, parts[i], heads, widths[i] / heads);
    }
    struct scoring a = {parts[0], parts[1], parts[2], NULL, widths[0] / heads, widths[2]};
    s->results[0] = attend(s, &a, operand(s, 4), past);
    s->results[1] = a.key;
    s->results[2] = a.value;
    return true;
}
