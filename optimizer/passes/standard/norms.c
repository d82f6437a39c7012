/* The runtime's norms, with the sums and look-ups that it joins to them. */
#include "optimizer/passes/standard/standard.h"

#define PLAIN_EPSILON 1e-5F
#define SKIP_EPSILON 1e-12F

struct norm {
    bool centres;
    int axes; /* How many of the last. */
    float epsilon;
    struct value *gamma, *beta;
};

static struct value *mean(struct builder *b, struct value *x, int count)
{
    int64_t axes[MAX_RANK];
    for (int i = 0; i < count; i++)
        axes[i] = i - count;
    return build_reduce(b, OP_REDUCE_MEAN, x, axes, (size_t)count, true);
}

/* In wide_type(), as squares overflow float16. */
static struct value *normalized(struct spelling *s, struct value *x, const struct norm *n)
{
    struct builder *b = s->b;
    x = build_cast(b, x, wide_type(s));
    if (n->centres)
        x = BUILD(b, OP_SUB, x, mean(b, x, n->axes));
    struct value *variance = mean(b, BUILD(b, OP_MUL, x, x), n->axes);
    variance = BUILD(b, OP_ADD, variance, build_scalar(b, wide_type(s), n->epsilon));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_SQRT, variance));
}

static struct value *normed(struct spelling *s, struct value *x, const struct norm *n)
{
    enum dtype dtype = dtype_is_float(n->gamma->dtype) ? n->gamma->dtype : s->dtype;
    x = build_cast(s->b, normalized(s, x, n), dtype);
    return spell_sum(s->b, BUILD(s->b, OP_MUL, x, n->gamma), n->beta);
}

static bool plain_norm(struct spelling *s, bool centres)
{
    struct value *x = operand(s, 0);
    int64_t axis = node_int(s->node, "axis", -1);
    if (axis < -MAX_RANK || (axis >= 0 && axis >= x->rank))
        return decline_shape_of(s, x);
    struct norm n = {centres, (int)(axis < 0 ? -axis : x->rank - axis),
                     node_float(s->node, "epsilon", PLAIN_EPSILON), operand(s, 1), operand(s, 2)};
    s->results[0] = normed(s, x, &n);
    return true;
}

bool spell_layer_norm(struct spelling *s)
{
    return plain_norm(s, true);
}

bool spell_rms_norm(struct spelling *s)
{
    return plain_norm(s, false);
}

/* The kernel repeats or cuts a skip with another batch, which no Add does. */
static bool has_other_batch(const struct value *x, const struct value *skip)
{
    int64_t rows = 0;
    int64_t skipped = 0;
    return x->rank == skip->rank && dim_constant(value_dim(x, 0), &rows) &&
           dim_constant(value_dim(skip, 0), &skipped) && skipped != rows && skipped != 1;
}

static bool skip_norm(struct spelling *s, bool centres)
{
    if (has_other_batch(operand(s, 0), operand(s, 1)))
        return decline_shape_of(s, operand(s, 1));
    struct norm n = {centres, 1, node_float(s->node, "epsilon", SKIP_EPSILON), operand(s, 2),
                     centres ? operand(s, 3) : NULL};
    struct value *biased = spell_sum(s->b, operand(s, 0), operand(s, centres ? 4 : 3));
    s->results[3] = spell_sum(s->b, biased, operand(s, 1));
    s->results[0] = normed(s, s->results[3], &n);
    return true;
}

bool spell_skip_layer_norm(struct spelling *s)
{
    return skip_norm(s, true);
}

bool spell_skip_rms_norm(struct spelling *s)
{
    return skip_norm(s, false);
}

/* The number of ones in each row of the mask, and 0 without a mask. */
static struct value *mask_index(struct builder *b, struct value *ids, struct value *mask)
{
    struct value *ones = mask ? BUILD(b, OP_EQUAL, mask, build_scalar(b, DTYPE_I32, 1))
                              : BUILD(b, OP_LESS, ids, ids);
    return build_reduce(b, OP_REDUCE_SUM, build_cast(b, ones, DTYPE_I32), INTS(1), false);
}

bool spell_embed_norm(struct spelling *s)
{
    struct builder *b = s->b;
    struct value *ids = operand(s, 0);
    struct value *positions =
        operand(s, 8) ? operand(s, 8) : spell_count(b, spell_length(b, ids, 1));
    struct value *sum = build_gather(b, operand(s, 2), 0, ids);
    sum = spell_sum(b, sum, build_gather(b, operand(s, 3), 0, positions));
    if (operand(s, 4)) {
        struct value *segments = operand(s, 1) ? operand(s, 1) : build_scalar(b, DTYPE_I64, 0);
        sum = spell_sum(b, sum, build_gather(b, operand(s, 4), 0, segments));
    }
    struct norm n = {true, 1, node_float(s->node, "epsilon", SKIP_EPSILON), operand(s, 5),
                     operand(s, 6)};
    s->results[0] = normed(s, sum, &n);
    s->results[1] = mask_index(b, ids, operand(s, 7));
    s->results[2] = sum;
    return true;
}

/* SkipGroupNorm's sum, channels last. A skip of [batch, channels] holds for every pixel. */
static struct value *group_sum(struct spelling *s)
{
    struct value *skip = operand(s, 3);
    if (skip && skip->rank == 2)
        skip = build_unsqueeze(s->b, skip, INTS(1, 2));
    return spell_sum(s->b, spell_sum(s->b, operand(s, 0), operand(s, 4)), skip);
}

static struct value *by_channel(struct spelling *s, size_t index)
{
    return build_unsqueeze(s->b, build_cast(s->b, operand(s, index), wide_type(s)), INTS(1, 2));
}

bool spell_group_norm(struct spelling *s)
{
    struct builder *b = s->b;
    bool last = node_int(s->node, "channels_last", 1);
    int64_t groups = node_int(s->node, "groups", 0);
    struct value *skip = operand(s, 3);
    if (groups < 1 || (skip && !last))
        return decline_feature(s, skip && !last ? "its channels first" : "no groups");
    if (skip && skip->rank == RANK_UNKNOWN)
        return decline_shape_of(s, skip);
    struct value *sum = group_sum(s);
    struct value *x = last ? build_transpose(b, sum, INTS(0, 3, 1, 2)) : sum;
    struct norm n = {true, 1, node_float(s->node, "epsilon", PLAIN_EPSILON), NULL, NULL};
    struct value *y = normalized(s, build_reshape(b, x, INTS(0, groups, -1)), &n);
    y = BUILD(b, OP_RESHAPE, y, BUILD(b, OP_SHAPE, x));
    y = BUILD(b, OP_MUL, y, by_channel(s, 1));
    y = BUILD(b, OP_ADD, y, by_channel(s, 2));
    if (node_int(s->node, "activation", 0))
        y = BUILD(b, OP_MUL, y, BUILD(b, OP_SIGMOID, y));
    y = build_cast(b, y, s->dtype);
    s->results[0] = last ? build_transpose(b, y, INTS(0, 2, 3, 1)) : y;
    s->results[1] = skip ? sum : NULL;
    return true;
}
