#include "optimizer/passes/norm/formula.h"

enum dtype norm_type(const struct match *m)
{
    static const char *const names[] = {"x", "gamma", "beta"};
    enum dtype dtype = match_dtype(m);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct value *value = match_value(m, names[i]);
        if (value && value->dtype && !dtype_holds(dtype, value->dtype))
            dtype = dtype_holds(value->dtype, dtype) ? value->dtype : DTYPE_F32;
    }
    return dtype;
}

unsigned unit_axes(const struct value *x)
{
    unsigned axes = 0;
    for (int axis = 0; axis < x->rank; axis++)
        axes |= (unsigned)dim_is(value_dim(x, axis), 1) << axis;
    return axes;
}

unsigned norm_axes(const struct match *m)
{
    const struct averaging *variance = match_mean(m, "variance");
    return variance->keeps_axes && variance->rank == match_value(m, "x")->rank ? variance->axes : 0;
}

bool norm_dims(const struct value *x, int count, int64_t *dims)
{
    for (int i = 0; i < count; i++)
        if (!dim_constant(value_dim(x, i - count), &dims[i]))
            return false;
    int64_t length = dims_product(dims, (size_t)count);
    return length > 0 && length <= MAX_ONES;
}

static bool check_means(const struct match *m, struct reason *why)
{
    const struct averaging *means[] = {match_mean(m, "mean"), match_mean(m, "mean2")};
    unsigned units = unit_axes(match_value(m, "x"));
    for (size_t i = 0; i < COUNT_OF(means); i++)
        if (means[i] && (!means[i]->keeps_axes || !means[i]->axes ||
                         (means[i]->axes | units) != (norm_axes(m) | units)))
            return decline(why, WHY_LAYOUT, "the mean and the variance cover different axes");
    return true;
}

/* Dropping a rounding is harmless only where the result is rounded at least as coarsely. */
static bool check_casts(const struct match *m, struct reason *why)
{
    for (size_t i = 0; i < m->node_count; i++) {
        const struct node *node = m->nodes[i];
        enum dtype dtype = node->outputs[0]->dtype;
        bool is_cast = op_has(node->op, TRAIT_CASTS);
        if (is_cast && !dtype_holds(dtype, node_input(node, 0)->dtype) &&
            !dtype_holds(dtype, match_dtype(m)))
            return decline(why, WHY_TYPE, "%s rounds to %s on the way to a %s result",
                           node_label(node), dtype_name(dtype), dtype_name(match_dtype(m)));
    }
    return true;
}

bool check_norm_numbers(const struct match *m, struct reason *why)
{
    double epsilon = match_scalar(m, "epsilon");
    if (match_scalar(m, "factor") != 1 || match_scalar(m, "square") != 1)
        return decline(why, WHY_CONSTANT,
                       "the result is scaled by %g and the squares by %g, need 1",
                       match_scalar(m, "factor"), match_scalar(m, "square"));
    if (!(epsilon >= 0 && epsilon <= dtype_largest(DTYPE_F32)))
        return decline(why, WHY_CONSTANT, "epsilon is %g, need a finite number from 0 up", epsilon);
    if (m->bounds.low > 0 || m->bounds.high < dtype_largest(match_value(m, "variance")->dtype))
        return decline(why, WHY_CONSTANT,
                       "the variance is clamped from %g to %g, need 0 and no top", m->bounds.low,
                       m->bounds.high);
    return check_casts(m, why);
}

bool check_formula(const struct match *m, struct reason *why)
{
    return match_keeps_rank(m, match_value(m, "x"), why) && check_means(m, why) &&
           check_norm_numbers(m, why);
}

static bool lies_along(const struct value *vector, const struct value *x, int axis)
{
    bool lies = vector->rank >= x->rank - axis && vector->rank <= x->rank;
    for (int i = 1; lies && i <= vector->rank; i++)
        lies =
            dim_equal(value_dim(vector, -i), x->rank - i == axis ? value_dim(x, axis) : dim_of(1));
    return lies;
}

bool parameters_lie_along(const struct match *m, int axis)
{
    const struct value *x = match_value(m, "x");
    const struct value *gamma = match_value(m, "gamma");
    const struct value *beta = match_value(m, "beta");
    return (!gamma || lies_along(gamma, x, axis)) && (!beta || lies_along(beta, x, axis));
}

struct value *build_parameter_along(struct builder *b, const struct match *m, const char *name,
                                    int axis, double absent)
{
    int64_t length = 0;
    dim_constant(value_dim(match_value(m, "x"), axis), &length);
    if (!match_value(m, name))
        return build_filled(b, norm_type(m), &length, 1, absent);
    return build_cast(b, build_reshape(b, match_value(m, name), &length, 1), norm_type(m));
}
