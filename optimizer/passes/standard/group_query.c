/* ms.GroupQueryAttention, in which each row of the batch has a cache of its own length. */
#include <string.h>

#include "optimizer/passes/standard/standard.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_KEYS, TOTAL, COS, SIN, IDS, BIAS, SINK };

struct lengths {
    struct value *fresh, *total; /* Scalars: the new tokens, and the keys of the longest row. */
    struct value *ends, *pasts;  /* [batch, 1]: a row's keys, and those before the new ones. */
};

static struct value *integer(struct builder *b, int64_t number)
{
    return build_scalar(b, DTYPE_I64, (double)number);
}

/* A first prompt starts at 0 and is padded on the right. Later tokens end each row. */
static struct lengths lengths_of(struct spelling *s)
{
    struct builder *b = s->b;
    struct lengths l = {.fresh = spell_length(b, operand(s, QUERY), 1)};
    struct value *total = build_cast(b, operand(s, TOTAL), DTYPE_I64);
    l.total = operand(s, PAST_KEY)
                  ? build_gather(b, build_reshape(b, total, INTS(1)), 0, integer(b, 0))
                  : l.fresh;
    struct value *last = build_cast(b, operand(s, LAST_KEYS), DTYPE_I64);
    /* Taking the batch from the queries shows later passes that the two are the same. */
    struct value *batch = build_slice(b, BUILD(b, OP_SHAPE, operand(s, QUERY)), 0, 0, 1);
    last = BUILD(b, OP_RESHAPE, last, build_concat(b, 0, VALUES(batch, build_ints(b, INTS(1)))));
    l.ends = BUILD(b, OP_ADD, last, integer(b, 1));
    struct value *later = build_cast(b, BUILD(b, OP_GREATER, l.total, l.fresh), DTYPE_I64);
    l.pasts = operand(s, PAST_KEY) ? BUILD(b, OP_MUL, BUILD(b, OP_SUB, l.ends, l.fresh), later)
                                   : build_filled(b, DTYPE_I64, INTS(1, 1), 0);
    return l;
}

/*
 * For each place of the present cache, where it comes from among the past, the new tokens and one
 * token of zeros. The present is as long as the past if that has room.
 */
static struct value *sources(struct spelling *s, const struct lengths *l)
{
    struct builder *b = s->b;
    struct value *room = spell_length(b, operand(s, PAST_KEY), 2);
    struct value *length = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, room, l->total), l->total, room);
    struct value *places = spell_count(b, length);
    struct value *among_new = BUILD(b, OP_SUB, places, l->pasts);
    among_new = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, among_new, l->fresh), among_new, l->fresh);
    struct value *is_old = BUILD(b, OP_LESS, places, l->pasts);
    struct value *from = BUILD(b, OP_WHERE, is_old, places, BUILD(b, OP_ADD, among_new, room));
    return build_unsqueeze(b, from, INTS(1, 3));
}

static struct value *appended(struct builder *b, struct value *past, struct value *fresh,
                              struct value *from)
{
    struct value *pads = build_ints(b, INTS(0, 0, 0, 0, 0, 0, 1, 0));
    struct value *all = build_concat(b, 2, VALUES(past, BUILD(b, OP_PAD, fresh, pads)));
    struct node *gather = STAGE(b, OP_GATHER_ELEMENTS, all, from);
    stage_int(gather, "axis", 2);
    return stage_finish(gather);
}

/* The keys in use, with each head repeated for the queries that share it. */
static struct value *repeated(struct builder *b, struct value *x, const struct lengths *l,
                              const int64_t heads[3], int64_t size)
{
    if (l->total != l->fresh) {
        struct value *start = build_ints(b, INTS(0));
        struct value *end = build_unsqueeze(b, l->total, INTS(0));
        x = BUILD(b, OP_SLICE, x, start, end, build_ints(b, INTS(2)));
    }
    if (heads[QUERY] == heads[KEY])
        return x;
    x = build_unsqueeze(b, x, INTS(2));
    x = BUILD(b, OP_EXPAND, x, build_ints(b, INTS(1, 1, heads[QUERY] / heads[KEY], 1, 1)));
    return build_reshape(b, x, INTS(0, heads[QUERY], -1, size));
}

static struct value *bias_of(struct spelling *s, const struct lengths *l, struct value *positions,
                             struct value *key)
{
    struct builder *b = s->b;
    struct value *keys = spell_count(b, spell_length(b, key, 2));
    struct value *own = build_unsqueeze(b, positions, INTS(1, 3));
    struct value *visible = BUILD(b, OP_NOT, BUILD(b, OP_GREATER, keys, own));
    struct value *ends = build_unsqueeze(b, l->ends, INTS(2, 3));
    visible = BUILD(b, OP_AND, visible, BUILD(b, OP_LESS, keys, ends));
    int64_t window = node_int(s->node, "local_window_size", -1);
    if (window > 0 && window <= LARGEST_DIM) {
        struct value *before = BUILD(b, OP_SUB, own, integer(b, window));
        visible = BUILD(b, OP_AND, visible, BUILD(b, OP_GREATER, keys, before));
    }
    struct value *bias = operand(s, BIAS);
    return spell_hidden(s, visible, bias ? build_cast(b, bias, wide_type(s)) : NULL);
}

static bool check_features(struct spelling *s)
{
    if (node_int(s->node, "smooth_softmax", 0) == 1)
        return decline_feature(s, "smooth_softmax");
    if (strcmp(node_text(s->node, "k_quant_type", "NONE"), "NONE") != 0 ||
        strcmp(node_text(s->node, "v_quant_type", "NONE"), "NONE") != 0)
        return decline_feature(s, "a quantized cache");
    if (!operand(s, KEY) != !operand(s, VALUE) ||
        !operand(s, PAST_KEY) != !operand(s, PAST_VALUE) ||
        (node_int(s->node, "do_rotary", 0) && !(operand(s, COS) && operand(s, SIN))))
        return decline_feature(s, "half of a pair of inputs");
    return lacks_input(s, IDS, "position_ids") && lacks_input(s, SINK, "head_sink");
}

static bool head_size(struct spelling *s, const int64_t heads[3], int64_t *size)
{
    int64_t width = 0;
    if (!known_dim(s, operand(s, QUERY), -1, &width))
        return false;
    if (heads[KEY] < 1 || heads[QUERY] < heads[KEY] || heads[QUERY] > width ||
        heads[QUERY] % heads[KEY])
        return decline_feature(s, "heads that do not divide its width");
    *size = width / (operand(s, KEY) ? heads[QUERY] : heads[QUERY] + 2 * heads[KEY]);
    return *size || decline_shape_of(s, operand(s, QUERY));
}

static bool turn(struct spelling *s, struct value *parts[3], struct value *positions, int64_t size)
{
    if (!node_int(s->node, "do_rotary", 0))
        return true;
    struct turning t = {operand(s, COS), operand(s, SIN), positions, .size = size,
                        .interleaved = node_int(s->node, "rotary_interleaved", 0)};
    if (!known_dim(s, t.cos, 1, &t.pairs))
        return false;
    for (size_t i = QUERY; i <= KEY; i++)
        parts[i] = spell_turned(s->b, parts[i], &t);
    return true;
}

bool spell_group_query_attention(struct spelling *s)
{
    struct builder *b = s->b;
    int64_t key_heads = node_int(s->node, "kv_num_heads", 0);
    const int64_t heads[3] = {node_int(s->node, "num_heads", 0), key_heads, key_heads};
    int64_t size = 0;
    if (!check_features(s) || !head_size(s, heads, &size))
        return false;
    struct value *parts[3];
    for (int64_t i = 0, start = 0; i < 3; start += heads[i++] * size) {
        parts[i] = operand(s, KEY)
                       ? operand(s, (size_t)i)
                       : build_slice(b, operand(s, QUERY), 2, start, start + heads[i] * size);
        parts[i] = spell_heads(b, parts[i], heads[i], size);
    }
    struct lengths l = lengths_of(s);
    struct value *positions = BUILD(b, OP_ADD, l.pasts, spell_count(b, l.fresh));
    if (!turn(s, parts, positions, size))
        return false;
    struct value *from = NULL;
    if (operand(s, PAST_KEY)) {
        from = sources(s, &l);
        from = BUILD(b, OP_EXPAND, from, build_ints(b, INTS(1, key_heads, 1, size)));
    }
    for (size_t i = KEY; i <= VALUE; i++) {
        s->results[i] = from ? appended(b, operand(s, i + 2), parts[i], from) : parts[i];
        parts[i] = repeated(b, s->results[i], &l, heads, size);
    }
    struct value *bias = bias_of(s, &l, positions, parts[KEY]);
    struct scoring a = {parts[QUERY], parts[KEY], parts[VALUE], bias, size, heads[QUERY] * size};
    s->results[0] = spell_attention(s, &a);
    return true;
}
