#include "optimizer/shape/shape.h"

struct shape shape_of_rank(int64_t rank)
{
    const struct dim u = dim_unknown();
    _Static_assert(MAX_RANK == 12, "a list is stored in place, where a loop fills a copy");
    return (struct shape){rank >= 0 && rank <= MAX_RANK ? (int)rank : RANK_UNKNOWN,
                          {u, u, u, u, u, u, u, u, u, u, u, u}};
}

struct shape shape_broadcast(struct shape a, struct shape b)
{
    if (a.rank < 0 || b.rank < 0)
        return shape_of_rank(RANK_UNKNOWN);
    if (a.rank < b.rank)
        return shape_broadcast(b, a);
    for (int i = 1; i <= b.rank; i++)
        a.dims[a.rank - i] = dim_broadcast(a.dims[a.rank - i], b.dims[b.rank - i]);
    return a;
}

void shape_insert(struct shape *shape, int axis, struct dim dim)
{
    if (axis < 0 || axis > shape->rank || shape->rank == MAX_RANK) {
        shape->rank = RANK_UNKNOWN;
        return;
    }
    for (int i = shape->rank++; i > axis; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = dim;
}

void shape_append(struct shape *shape, struct dim dim)
{
    shape_insert(shape, shape->rank, dim);
}

void shape_erase(struct shape *shape, int axis)
{
    if (axis < 0 || axis >= shape->rank) {
        shape->rank = RANK_UNKNOWN;
        return;
    }
    shape->rank--;
    for (int i = axis; i < shape->rank; i++)
        shape->dims[i] = shape->dims[i + 1];
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    bool equal = a->rank >= 0 && a->rank == b->rank;
    for (int i = 0; equal && i < a->rank; i++)
        equal = dim_equal(a->dims[i], b->dims[i]);
    return equal;
}

struct dim shape_product(const struct shape *shape, int first, int end)
{
    if (shape->rank < 0 || first < 0 || end > shape->rank)
        return dim_unknown();
    struct dim product = dim_of(1);
    for (int i = first; i < end; i++)
        product = dim_mul(product, shape->dims[i]);
    return product;
}

bool shape_constants(const struct shape *shape, int64_t *dims)
{
    bool constant = shape->rank >= 0;
    for (int i = 0; constant && i < shape->rank; i++)
        constant = dim_constant(shape->dims[i], &dims[i]);
    return constant;
}

int axis_within(int64_t axis, int rank)
{
    if (rank < 0 || axis < -rank || axis >= rank)
        return -1;
    return (int)(axis < 0 ? axis + rank : axis);
}
