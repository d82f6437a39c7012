/* ms.RotaryEmbedding: each pair (a, b) becomes (a cos - b sin, b cos + a sin). */
#include "optimizer/passes/standard/standard.h"

static struct value *rows_of(struct builder *b, struct value *table, const struct turning *t)
{
    struct value *rows = build_gather(b, table, 0, t->positions);
    return build_unsqueeze(b, build_slice(b, rows, 2, 0, t->pairs), INTS(1));
}

/* The first or the second element of every pair. */
static struct value *side_of(struct builder *b, struct value *x, const struct turning *t,
                             int64_t side)
{
    if (!t->interleaved)
        return build_slice(b, x, 3, side * t->pairs, (side + 1) * t->pairs);
    struct value *start = build_ints(b, INTS(side));
    struct value *end = build_ints(b, INTS(2 * t->pairs));
    struct value *axis = build_ints(b, INTS(3));
    return BUILD(b, OP_SLICE, x, start, end, axis, build_ints(b, INTS(2)));
}

static struct value *joined(struct builder *b, struct value *sides[2], const struct turning *t)
{
    if (!t->interleaved)
        return build_concat(b, 3, sides, 2);
    for (size_t i = 0; i < 2; i++)
        sides[i] = build_unsqueeze(b, sides[i], INTS(4));
    return build_reshape(b, build_concat(b, 4, sides, 2), INTS(0, 0, 0, 2 * t->pairs));
}

struct value *spell_turned(struct builder *b, struct value *x, const struct turning *t)
{
    struct value *cos = rows_of(b, t->cos, t);
    struct value *sin = rows_of(b, t->sin, t);
    struct value *head = build_slice(b, x, 3, 0, 2 * t->pairs);
    struct value *given[2];
    struct value *sides[2];
    for (int64_t i = 0; i < 2; i++)
        given[i] = side_of(b, head, t, i);
    for (size_t i = 0; i < 2; i++) {
        struct value *own = BUILD(b, OP_MUL, given[i], cos);
        sides[i] = BUILD(b, i ? OP_ADD : OP_SUB, own, BUILD(b, OP_MUL, given[1 - i], sin));
    }
    struct value *turned = joined(b, sides, t);
    if (2 * t->pairs == t->size)
        return turned;
    return build_concat(b, 3, VALUES(turned, build_slice(b, x, 3, 2 * t->pairs, t->size)));
}

/* A single id is where the first token stands. */
static struct value *positions_of(struct builder *b, struct value *ids, struct value *x)
{
    if (ids->rank == 2)
        return ids;
    struct value *steps = spell_count(b, spell_length(b, x, 2));
    return build_unsqueeze(b, BUILD(b, OP_ADD, steps, ids), INTS(0));
}

bool spell_rotary(struct spelling *s)
{
    struct value *x = operand(s, 0);
    struct turning t = {operand(s, 2), operand(s, 3),
                        .interleaved = node_int(s->node, "interleaved", 0)};
    int64_t width = 0;
    if (!lacks_attribute(s, "is_packed_batching") || !known_dim(s, t.cos, 1, &t.pairs) ||
        !known_dim(s, x, -1, &width))
        return false;
    if (operand(s, 1)->rank == RANK_UNKNOWN)
        return decline_shape_of(s, operand(s, 1));
    int64_t turning = node_int(s->node, "rotary_embedding_dim", 0);
    int64_t heads = node_int(s->node, "num_heads", 0);
    t.size = x->rank == 4 ? width : turning > 0 && heads > 0 ? width / heads : 2 * t.pairs;
    t.pairs = (turning > 0 ? turning : t.size) / 2;
    if ((x->rank != 3 && x->rank != 4) || !t.pairs || 2 * t.pairs > t.size || width % t.size)
        return decline_shape_of(s, x);
    struct value *split = x->rank == 3 ? spell_heads(s->b, x, width / t.size, t.size) : x;
    t.positions = positions_of(s->b, operand(s, 1), split);
    struct value *turned = spell_turned(s->b, split, &t);
    s->results[0] = x->rank == 3 ? spell_merged(s->b, turned, width) : turned;
    return true;
}
