#include "optimizer/rewrite/means.h"

#include "optimizer/shape/view.h"

/* What the result of a reduction is multiplied and divided by. */
struct scaling {
    double factor;
    struct dim divisor;
};

static bool is_layout(const struct node *node)
{
    return node && (node->op == OP_TRANSPOSE || op_has(node->op, TRAIT_RESHAPES));
}

static bool adds_up(const struct node *node)
{
    return node->op == OP_REDUCE_SUM || node->op == OP_REDUCE_SUM_SQUARE;
}

static unsigned reduced_axes(const struct node *node)
{
    unsigned axes = 0;
    int rank = node_input(node, 0)->rank;
    if (node->op == OP_GLOBAL_AVERAGE_POOL)
        return rank > 2 ? (1U << rank) - 4 : 0;
    return reduce_axes(node, &axes) ? axes : 0;
}

static void drop_factors(struct view *view, unsigned axes)
{
    int count = 0;
    for (int i = 0; i < view->count; i++)
        if (!(axes >> view->factors[i].axis & 1))
            view->factors[count++] = view->factors[i];
    view->count = count;
}

static bool follow(struct view *view, const struct value *const *steps, int count)
{
    while (count && view_follow(view, steps[count - 1]))
        count--;
    return !count;
}

/*
 * The axes over which a ReduceMean that keeps them would give the same result, or none. Each
 * element of the result is traced to the first of those that it averages, which must lie in its own
 * place.
 */
static unsigned axes_in_place(const struct mean *mean)
{
    struct shape shape = value_shape(mean->averaged.value);
    struct shape reduced = value_shape(mean->reduction->outputs[0]);
    if (shape.rank < 0 || mean->result->rank != shape.rank || !reduced_axes(mean->reduction))
        return 0;
    unsigned axes = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        if (dim_is(value_dim(mean->result, axis), 1) && !dim_is(shape.dims[axis], 1))
            axes |= 1U << axis;
    struct view wanted = view_of(&shape);
    struct view view = wanted;
    if (!follow(&view, mean->before, mean->before_count))
        return 0;
    drop_factors(&view, reduced_axes(mean->reduction));
    drop_factors(&wanted, axes);
    bool is_same = view_reshape(&view, &reduced) && follow(&view, mean->after, mean->after_count) &&
                   view_equal(&view, &wanted);
    return is_same ? axes : 0;
}

static bool stays_in_order(const struct mean *mean)
{
    for (int i = 0; i < mean->after_count; i++) {
        const struct value *step = mean->after[i];
        int long_axes = 0;
        for (int axis = 0; axis < step->rank; axis++)
            long_axes += !dim_is(value_dim(step, axis), 1);
        if (step->producer->op == OP_TRANSPOSE && (step->rank < 0 || long_axes > 1))
            return false;
    }
    return true;
}

static bool averages(const struct node *node, struct scaling scaling)
{
    struct dim count = dim_of(1);
    unsigned axes = adds_up(node) ? reduced_axes(node) : 0;
    for (int axis = 0; axes >> axis; axis++)
        if (axes >> axis & 1)
            count = dim_mul(count, value_dim(node_input(node, 0), axis));
    int64_t number = 0;
    if (adds_up(node) && !axes)
        return false;
    if (scaling.factor == 1)
        return dim_equal(count, scaling.divisor);
    return adds_up(node) && dim_is(scaling.divisor, 1) && dim_constant(count, &number) &&
           scalar_near(scaling.factor * (double)number, 1, node->outputs[0]->dtype, 1);
}

/* The input of a node that multiplies by a constant or divides by a length. Else NULL. */
static struct value *read_scaling(struct term_reader *reader, const struct node *node,
                                  struct scaling *scaling)
{
    double factor = 1;
    struct value *input = terms_scaled_input(reader, node, &factor);
    if (input) {
        scaling->factor *= factor;
        return input;
    }
    /* A narrower type would round the length. */
    const struct node *cast =
        node->op == OP_DIV ? value_made_by(node_input(node, 1), OP_CAST) : NULL;
    if (!cast || !dtype_holds(cast->outputs[0]->dtype, DTYPE_F32))
        return NULL;
    scaling->divisor = dim_mul(scaling->divisor, value_integer(node_input(cast, 0)));
    return node_input(node, 0);
}

bool mean_read(struct term_reader *reader, struct value *value, struct mean *mean)
{
    struct scaling scaling = {1, dim_of(1)};
    *mean = (struct mean){.result = value};
    struct node *node = value->producer;
    for (int step = 0;; step++) {
        if (!node || !terms_add_node(reader, node))
            return false;
        if (node->op == OP_REDUCE_MEAN || node->op == OP_GLOBAL_AVERAGE_POOL || adds_up(node))
            break;
        struct value *input =
            is_layout(node) ? node_input(node, 0) : read_scaling(reader, node, &scaling);
        if (!input || step == MAX_MEAN_STEPS || (!is_layout(node) && input->rank != value->rank))
            return false;
        if (is_layout(node))
            mean->after[mean->after_count++] = value;
        value = terms_skip(reader, input);
        node = value ? value->producer : NULL;
    }
    mean->reduction = node;
    mean->averaged = term_of(node_input(node, 0), 1);
    mean->averaged.power = node->op == OP_REDUCE_SUM_SQUARE ? 2 : 1;
    mean->averaging = (struct averaging){node_input(node, 0)->rank, reduced_axes(node),
                                         mean->after_count ? axes_in_place(mean) != 0
                                                           : node_int(node, "keepdims", 1) != 0,
                                         stays_in_order(mean)};
    return averages(node, scaling);
}

bool mean_step_back(struct term_reader *reader, struct mean *mean)
{
    while (mean->before_count < MAX_MEAN_STEPS) {
        struct node *node = mean->averaged.value->producer;
        if (!is_layout(node) || !terms_add_node(reader, node))
            return false;
        mean->before[mean->before_count++] = mean->averaged.value;
        mean->averaged.value = node_input(node, 0);
        unsigned axes = axes_in_place(mean);
        mean->averaging = (struct averaging){mean->averaged.value->rank, axes, true, true};
        if (axes)
            return true;
    }
    return false;
}
