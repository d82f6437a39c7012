#include "optimizer/passes/operands.h"

#include <string.h>

bool spans_last_axes(const struct value *vector, const struct value *x, int count)
{
    if (vector->rank < count || vector->rank > x->rank)
        return false;
    for (int i = 1; i <= vector->rank; i++)
        if (!dim_equal(value_dim(vector, -i), i <= count ? value_dim(x, -i) : dim_of(1)))
            return false;
    return true;
}

struct value *build_last_axes(struct builder *b, struct value *vector, int count)
{
    if (!vector || vector->rank == count)
        return vector;
    struct shape shape = value_shape(vector);
    int64_t numbers[MAX_RANK];
    int extra = vector->rank - count;
    if (value_count(vector) > 0 && shape_constants(&shape, numbers))
        return build_reshape(b, vector, numbers + extra, (size_t)count);
    for (int i = 0; i < extra; i++)
        numbers[i] = i;
    return build_squeeze(b, vector, numbers, (size_t)extra);
}

bool looks_like_bias(const struct value *addend)
{
    return addend->rank == 1 || addend->tensor;
}

bool check_bias(const struct value *bias, const struct value *x, struct reason *why)
{
    if (spans_last_axes(bias, x, 1))
        return true;
    return decline(why, WHY_SHAPE, "%s is not known to be a vector as long as the last axis of %s",
                   value_label(bias), value_label(x));
}

bool gelu_is_tanh(const struct node *node)
{
    return node->op == OP_MS_FAST_GELU || !strcmp(node_text(node, "approximate", "none"), "tanh");
}
