/* The checks and the small formulas that several spellings share. */
#include "optimizer/passes/standard/standard.h"

struct value *operand(const struct spelling *s, size_t index)
{
    return node_input(s->node, index);
}

bool decline_feature(struct spelling *s, const char *name)
{
    return decline(&s->why, WHY_UNEXPECTED_OP, "%.100s has no standard form with %.100s",
                   s->node->type, name);
}

bool lacks_input(struct spelling *s, size_t index, const char *name)
{
    return !operand(s, index) || decline_feature(s, name);
}

bool lacks_attribute(struct spelling *s, const char *name)
{
    return !node_int(s->node, name, 0) || decline_feature(s, name);
}

bool decline_shape_of(struct spelling *s, const struct value *value)
{
    return decline(&s->why, WHY_SHAPE,
                   "%.100s stays, since the shape of %.100s is unknown or has no standard form",
                   s->node->type, value_label(value));
}

bool known_dim(struct spelling *s, const struct value *value, int axis, int64_t *size)
{
    return (dim_constant(value_dim(value, axis), size) && *size > 0 && *size <= LARGEST_DIM) ||
           decline_shape_of(s, value);
}

enum dtype wide_type(const struct spelling *s)
{
    return s->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
}

struct value *spell_sum(struct builder *b, struct value *x, struct value *y)
{
    if (x && y)
        return BUILD(b, OP_ADD, x, y);
    return x ? x : y;
}

struct value *spell_scaled(struct builder *b, struct value *x, enum dtype dtype, double factor)
{
    return factor == 1 ? x : BUILD(b, OP_MUL, x, build_scalar(b, dtype, factor));
}

struct value *spell_length(struct builder *b, struct value *x, int64_t axis)
{
    struct value *dims = BUILD(b, OP_SHAPE, x);
    return build_gather(b, dims, 0, build_scalar(b, DTYPE_I64, (double)axis));
}

struct value *spell_count(struct builder *b, struct value *length)
{
    struct value *zero = build_scalar(b, DTYPE_I64, 0);
    return BUILD(b, OP_RANGE, zero, length, build_scalar(b, DTYPE_I64, 1));
}

struct value *spell_heads(struct builder *b, struct value *x, int64_t heads, int64_t size)
{
    return build_transpose(b, build_reshape(b, x, INTS(0, 0, heads, size)), INTS(0, 2, 1, 3));
}

struct value *spell_merged(struct builder *b, struct value *x, int64_t width)
{
    return build_reshape(b, build_transpose(b, x, INTS(0, 2, 1, 3)), INTS(0, 0, width));
}
