#include "optimizer/shape/view.h"

#include "optimizer/shape/families.h"

#include "optimizer/shape/infer.h"

static bool add_factor(struct view *view, int axis, struct dim size, struct dim stride)
{
    if (dim_is(size, 1))
        return true;
    if (view->count == MAX_RANK)
        return false;
    view->factors[view->count++] = (struct factor){size, stride, axis};
    return true;
}

static struct view emptied(const struct view *view, int rank)
{
    return (struct view){.rank = rank, .offset = view->offset};
}

struct view view_of(const struct shape *base)
{
    struct view view = {.rank = base->rank};
    for (int axis = 0; axis < base->rank; axis++)
        add_factor(&view, axis, base->dims[axis], shape_product(base, axis + 1, base->rank));
    return view;
}

struct shape view_shape(const struct view *view)
{
    struct shape shape = shape_of_rank(view->rank);
    for (int axis = 0; axis < view->rank; axis++)
        shape.dims[axis] = dim_of(1);
    for (int i = 0; i < view->count; i++) {
        struct dim *dim = &shape.dims[view->factors[i].axis];
        *dim = dim_mul(*dim, view->factors[i].size);
    }
    return shape;
}

static bool copy_axis(struct view *to, int to_axis, const struct view *from, int from_axis)
{
    bool fits = true;
    for (int i = 0; i < from->count; i++)
        if (from->factors[i].axis == from_axis)
            fits = fits && add_factor(to, to_axis, from->factors[i].size, from->factors[i].stride);
    return fits;
}

void view_permute(struct view *view, const int *permutation, int rank)
{
    struct view result = emptied(view, rank);
    for (int axis = 0; axis < rank; axis++)
        copy_axis(&result, axis, view, permutation[axis]);
    *view = result;
}

/* All factors on one axis, with neighbours joined where they run on without a gap. */
static struct view flattened(const struct view *view)
{
    struct view flat = emptied(view, 1);
    for (int i = 0; i < view->count; i++) {
        const struct factor *next = &view->factors[i];
        struct factor *last = flat.count ? &flat.factors[flat.count - 1] : NULL;
        if (last && dim_equal(last->stride, dim_mul(next->size, next->stride)))
            *last = (struct factor){dim_mul(last->size, next->size), next->stride, 0};
        else
            add_factor(&flat, 0, next->size, next->stride);
    }
    return flat;
}

bool view_reshape(struct view *view, const struct shape *to)
{
    struct view flat = flattened(view);
    struct factor *next = flat.factors;
    *view = emptied(view, to->rank);
    for (int axis = 0; axis < to->rank; axis++) {
        for (struct dim wanted = to->dims[axis]; !dim_is(wanted, 1);) {
            if (next == flat.factors + flat.count)
                return false;
            /* The axis takes the whole factor, or else the factor's leading part. */
            struct dim rest = dim_div_exact(wanted, next->size);
            struct dim taken = dim_is_known(rest) ? next->size : wanted;
            struct dim left = dim_div_exact(next->size, taken);
            if (!dim_is_known(left) || !add_factor(view, axis, taken, dim_mul(left, next->stride)))
                return false;
            wanted = dim_is_known(rest) ? rest : dim_of(1);
            next->size = left;
            next += dim_is(left, 1);
        }
    }
    return to->rank >= 0 && next == flat.factors + flat.count;
}

bool view_broadcast(struct view *view, const struct shape *to)
{
    const struct view from = *view;
    struct shape shape = view_shape(view);
    int added = to->rank - from.rank;
    bool fits = added >= 0;
    *view = emptied(view, to->rank);
    for (int axis = 0; fits && axis < to->rank; axis++) {
        if (axis >= added && dim_equal(shape.dims[axis - added], to->dims[axis]))
            fits = copy_axis(view, axis, &from, axis - added);
        else
            fits = (axis < added || dim_is(shape.dims[axis - added], 1)) &&
                   add_factor(view, axis, to->dims[axis], dim_of(0));
    }
    return fits;
}

bool view_narrow(struct view *view, int axis, struct dim start, struct dim length, int64_t step)
{
    struct shape shape = view_shape(view);
    if (axis < 0 || step < 1)
        return false;
    if (step == 1 && dim_equal(shape.dims[axis], length))
        return true;
    const struct view from = *view;
    int factors = 0;
    *view = emptied(&from, from.rank);
    for (int i = 0; i < from.count; i++) {
        const struct factor *factor = &from.factors[i];
        if (factor->axis == axis) {
            view->offset = dim_add(view->offset, dim_mul(start, factor->stride));
            factors++;
        }
        add_factor(view, factor->axis, factor->axis == axis ? length : factor->size,
                   dim_mul(factor->stride, dim_of(factor->axis == axis ? step : 1)));
    }
    return factors == 1 && dim_is_known(view->offset);
}

static bool follow_transpose(struct view *view, const struct node *node)
{
    int permutation[MAX_RANK] = {0};
    if (transpose_permutation(node, permutation) != view->rank)
        return false;
    view_permute(view, permutation, view->rank);
    return true;
}

static bool follow_slice(struct view *view, const struct node *node, const struct shape *to)
{
    struct slicing slicing = slice_analyze(node);
    bool fits = to->rank == view->rank;
    for (int axis = 0; fits && axis < to->rank; axis++)
        fits = view_narrow(view, axis, slicing.starts[axis], to->dims[axis], slicing.steps[axis]);
    return fits;
}

static bool follow_split(struct view *view, const struct node *node, const struct value *result)
{
    int axis = axis_within(node_int(node, "axis", 0), view->rank);
    struct dim start = dim_of(0);
    for (size_t i = 0; node->outputs[i] != result; i++)
        start = dim_add(start, value_dim(node->outputs[i], axis));
    return view_narrow(view, axis, start, value_dim(result, axis), 1);
}

static bool follow_gather(struct view *view, const struct node *node, const struct shape *to)
{
    int axis = axis_within(node_int(node, "axis", 0), view->rank);
    struct dim index = value_integer(node_input(node, 1));
    if (!dim_at_least(index, 0))
        index = dim_at_most(index, dim_of(-1))
                    ? dim_add(index, value_dim(node_input(node, 0), axis))
                    : dim_unknown();
    return dim_is_known(index) && view_narrow(view, axis, index, dim_of(1), 1) &&
           view_reshape(view, to);
}

/* Tile puts whole copies one after another, which is a leading factor that repeats. */
static bool follow_tile(struct view *view, const struct shape *to)
{
    const struct view from = *view;
    struct shape shape = view_shape(view);
    bool fits = to->rank == from.rank;
    *view = emptied(&from, from.rank);
    for (int axis = 0; fits && axis < to->rank; axis++) {
        struct dim copies = dim_div_exact(to->dims[axis], shape.dims[axis]);
        fits = dim_is_known(copies) && add_factor(view, axis, copies, dim_of(0)) &&
               copy_axis(view, axis, &from, axis);
    }
    return fits;
}

bool view_follow(struct view *view, const struct value *result)
{
    const struct node *node = result->producer;
    struct shape to = value_shape(result);
    switch (node->op) {
    case OP_TRANSPOSE:
        return follow_transpose(view, node);
    case OP_EXPAND:
        return view_broadcast(view, &to);
    case OP_TILE:
        return follow_tile(view, &to);
    case OP_SLICE:
        return follow_slice(view, node, &to);
    case OP_SPLIT:
        return follow_split(view, node, result);
    case OP_GATHER:
        return follow_gather(view, node, &to);
    default:
        if (op_has(node->op, TRAIT_RESHAPES) || node->op == OP_IDENTITY)
            return view_reshape(view, &to);
        if (op_has(node->op, TRAIT_VIEW))
            raise_missing_rule(node, "view_follow");
        return false;
    }
}

bool view_drop_repeats(struct view *view, int axis)
{
    struct view result = emptied(view, view->rank);
    for (int i = 0; i < view->count; i++) {
        if (view->factors[i].axis != axis)
            result.factors[result.count++] = view->factors[i];
        else if (!dim_is(view->factors[i].stride, 0))
            return false;
    }
    *view = result;
    return true;
}

bool view_equal(const struct view *a, const struct view *b)
{
    bool equal = a->rank == b->rank && a->count == b->count && dim_equal(a->offset, b->offset);
    for (int i = 0; equal && i < a->count; i++)
        equal = a->factors[i].axis == b->factors[i].axis &&
                dim_equal(a->factors[i].size, b->factors[i].size) &&
                dim_equal(a->factors[i].stride, b->factors[i].stride);
    return equal;
}
