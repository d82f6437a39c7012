#include "optimizer/rewrite/relayout.h"

/* The factors in the base's order, found from the innermost out. Returns how many, or -1. */
static int order_by_stride(const struct shape *base, const struct view *view, int *order)
{
    int count = 0;
    for (int i = 0; i < view->count; i++)
        count += !dim_is(view->factors[i].stride, 0);
    struct dim stride = dim_of(1);
    unsigned taken = 0;
    for (int place = count; place--;) {
        int i = 0;
        while (i < view->count && (taken >> i & 1 || !dim_equal(view->factors[i].stride, stride)))
            i++;
        if (i == view->count)
            return -1;
        taken |= 1U << i;
        order[place] = i;
        stride = dim_mul(stride, view->factors[i].size);
    }
    return dim_is(view->offset, 0) && dim_equal(stride, shape_product(base, 0, base->rank)) ? count
                                                                                            : -1;
}

/* A factor that repeats is an axis of length 1, which stays in its place, until the Expand. */
static struct shape arrange(const struct view *view, const int *order, struct relayout *plan)
{
    struct shape expanded = plan->source = plan->expansion = shape_of_rank(view->count);
    for (int axis = 0, next = 0; axis < view->count; axis++) {
        bool repeats = dim_is(view->factors[axis].stride, 0);
        int factor = repeats ? axis : order[next++];
        plan->source.dims[axis] = repeats ? dim_of(1) : view->factors[factor].size;
        plan->expansion.dims[axis] = repeats ? view->factors[axis].size : dim_of(1);
        expanded.dims[axis] = view->factors[axis].size;
        plan->permutation[factor] = axis;
        plan->transposes |= factor != axis;
        plan->expands |= repeats;
    }
    return expanded;
}

static bool add_reshape(const struct sizes *sizes, const struct shape *from, const struct shape *to,
                        int *cost)
{
    *cost += shape_equal(from, to) ? 0 : COST_RESHAPE;
    return sizes_can_reshape(sizes, from, to);
}

bool relayout_plan(const struct shape *base, const struct view *view, const struct sizes *sizes,
                   struct relayout *plan)
{
    int order[MAX_RANK] = {0};
    if (order_by_stride(base, view, order) < 0)
        return false;
    *plan = (struct relayout){.result = view_shape(view)};
    struct shape expanded = arrange(view, order, plan);
    if (!plan->transposes && !plan->expands)
        return add_reshape(sizes, base, &plan->result, &plan->cost);
    plan->cost = plan->transposes * COST_COPY + plan->expands * COST_EXPAND;
    return add_reshape(sizes, base, &plan->source, &plan->cost) &&
           sizes_can_build(sizes, &plan->expansion) &&
           add_reshape(sizes, &expanded, &plan->result, &plan->cost);
}

struct value *relayout_build(struct builder *b, struct sizes *sizes, struct value *base,
                             const struct relayout *plan)
{
    struct value *x = base;
    if (plan->transposes || plan->expands)
        x = build_transpose(b, sizes_reshape(b, sizes, x, &plan->source), plan->permutation,
                            (size_t)plan->source.rank);
    if (plan->expands)
        x = BUILD(b, OP_EXPAND, x, sizes_build(b, sizes, &plan->expansion));
    return sizes_reshape(b, sizes, x, &plan->result);
}

int relayout_cost_of(const struct node *node)
{
    if (node->op == OP_EXPAND || node->op == OP_TILE)
        return COST_EXPAND;
    return op_has(node->op, TRAIT_RESHAPES) || node->op == OP_IDENTITY ? COST_RESHAPE : COST_COPY;
}
