/* Follows one element back through the nodes that make it. */
#include "optimizer/shape/element.h"

#include <math.h>

#define MAX_PROBE_DEPTH 64
#define MAX_COPIES 64

/* The index has the value's rank, and entries that are unknown or inside its dims. */
static struct element probe_element(struct element_probe *probe, const struct value *value,
                                    const struct shape *index);

struct shape probe_any_index(const struct value *value)
{
    struct shape index = value_shape(value);
    for (int i = 0; i < index.rank; i++)
        index.dims[i] = dim_is(index.dims[i], 1)
                            ? dim_of(0)
                            : dim_symbol(value->graph->model->dims, 0, LARGEST_DIM);
    return index;
}

struct element probe_broadcast(struct element_probe *probe, const struct value *operand,
                               const struct value *result, const struct shape *index)
{
    struct shape at = shape_of_rank(operand->rank <= index->rank ? operand->rank : RANK_UNKNOWN);
    for (int i = 1; i <= at.rank; i++) {
        if (dim_is(value_dim(operand, -i), 1))
            at.dims[at.rank - i] = dim_of(0);
        else if (dim_equal(value_dim(operand, -i), value_dim(result, -i)))
            at.dims[at.rank - i] = index->dims[index->rank - i];
        else /* The axis has the full length, or its one element is repeated. */
            at.dims[at.rank - i] =
                dim_min(index->dims[index->rank - i], dim_sub(value_dim(operand, -i), dim_of(1)));
    }
    return probe_element(probe, operand, &at);
}

static struct element input_at(struct element_probe *probe, const struct node *node, size_t slot,
                               const struct shape *index)
{
    return probe_broadcast(probe, node_input(node, slot), node->outputs[0], index);
}

/* The row and the column of a flattened matrix's element. */
static struct shape matrix_index(const struct element_probe *probe, struct dim width,
                                 struct dim place)
{
    struct dim row = dim_div_exact(dim_sub(place, probe->column), width);
    if (!dim_is_known(row) || !dim_equal(width, probe->columns))
        row = dim_div_floor(place, width);
    return (struct shape){2, {row, dim_sub(place, dim_mul(row, width))}};
}

/* The axes at either end that keep their length keep their index. */
static struct shape reshaped_index(const struct element_probe *probe, const struct shape *from,
                                   const struct shape *to, const struct shape *index)
{
    struct shape at = shape_of_rank(from->rank);
    for (int step = -1; step <= 1; step += 2) {
        int i = step > 0 ? 0 : from->rank - 1;
        for (int j = step > 0 ? 0 : to->rank - 1; i >= 0 && i < from->rank; i += step) {
            while (j >= 0 && j < to->rank && dim_is(to->dims[j], 1))
                j += step;
            if (dim_is(from->dims[i], 1)) {
                at.dims[i] = dim_of(0);
            } else if (j >= 0 && j < to->rank && dim_equal(from->dims[i], to->dims[j])) {
                at.dims[i] = index->dims[j];
                j += step;
            } else {
                break;
            }
        }
    }
    bool is_flattened =
        from->rank == 2 && to->rank > 0 && dim_equal(to->dims[0], shape_product(from, 0, 2));
    return is_flattened && probe->supposes ? matrix_index(probe, from->dims[1], index->dims[0])
                                           : at;
}

static struct shape transposed_index(const struct node *node, const struct shape *index)
{
    int permutation[MAX_RANK] = {0};
    struct shape at = shape_of_rank(transpose_permutation(node, permutation));
    for (int i = 0; i < at.rank; i++)
        at.dims[permutation[i]] = index->dims[i];
    return at;
}

/* A slice that has an element starts before the end, so its start was not clamped. */
static struct dim unclamped(struct dim start, struct dim length)
{
    struct dim_step step = dim_last_step(start);
    for (int i = 0; i < 2 && step.kind == DIM_MIN; i++)
        if (dim_equal(step.operands[i], length))
            return step.operands[!i];
    return start;
}

static struct shape sliced_index(const struct element_probe *probe, const struct node *node,
                                 const struct shape *index)
{
    struct slicing slicing = slice_analyze(node);
    struct shape at = shape_of_rank(slicing.shape.rank);
    for (int i = 0; probe->guesses && i < at.rank; i++)
        if (slicing.steps[i] > 0)
            slicing.starts[i] = unclamped(slicing.starts[i], value_dim(node_input(node, 0), i));
    for (int i = 0; i < at.rank; i++)
        if (slicing.steps[i])
            at.dims[i] =
                dim_add(slicing.starts[i], dim_mul(index->dims[i], dim_of(slicing.steps[i])));
    return at;
}

/* An index from a tensor counts from the end if it is negative. */
static struct dim as_index(struct element element, struct dim length)
{
    if (element.highest < 0)
        return dim_add(element.integer, length);
    return element.lowest >= 0 ? element.integer : dim_unknown();
}

static struct shape gathered_index(struct element_probe *probe, const struct node *node,
                                   const struct shape *index)
{
    const struct value *indices = node_input(node, 1);
    int axis = axis_within(node_int(node, "axis", 0), node_input(node, 0)->rank);
    struct shape at = *index;
    struct shape inner = shape_of_rank(axis < 0 ? RANK_UNKNOWN : indices->rank);
    if (inner.rank < 0 || axis + inner.rank > at.rank)
        return shape_of_rank(RANK_UNKNOWN);
    for (int i = 0; i < inner.rank; i++) {
        inner.dims[i] = at.dims[axis];
        shape_erase(&at, axis);
    }
    shape_insert(
        &at, axis,
        as_index(probe_element(probe, indices, &inner), value_dim(node_input(node, 0), axis)));
    return at;
}

struct shape probe_coordinates(struct element_probe *probe, const struct node *node,
                               const struct shape *index)
{
    const struct value *indices = node_input(node, 1);
    struct shape at = shape_of_rank(node_input(node, 0)->rank);
    struct shape inner = *index;
    shape_append(&inner, dim_of(0));
    if (node_int(node, "batch_dims", 0) || inner.rank < 1 || inner.rank != indices->rank ||
        !dim_is(value_dim(indices, -1), at.rank))
        return shape_of_rank(RANK_UNKNOWN);
    for (int i = 0; i < at.rank; i++) {
        inner.dims[inner.rank - 1] = dim_of(i);
        at.dims[i] =
            as_index(probe_element(probe, indices, &inner), value_dim(node_input(node, 0), i));
    }
    return at;
}

/* The union over the parts in which the index may lie. */
static struct element in_concat(struct element_probe *probe, const struct node *node,
                                const struct shape *index)
{
    int axis = axis_within(node_int(node, "axis", 0), index->rank);
    struct element result = element_unknown();
    struct shape at = *index;
    bool is_first = true;
    for (size_t i = 0;
         axis >= 0 && i < node->input_count && !dim_at_most(at.dims[axis], dim_of(-1)); i++) {
        struct dim length = value_dim(node_input(node, i), axis);
        if (probe->steps_left-- < 0)
            return element_unknown();
        if (!dim_at_most(length, at.dims[axis])) {
            struct element part = probe_element(probe, node_input(node, i), &at);
            result = is_first ? part : element_union(result, part);
            is_first = false;
        }
        at.dims[axis] = dim_sub(at.dims[axis], length);
    }
    return result;
}

/* The copy in which the index is proved to lie, along each axis. */
static struct shape tiled_index(const struct shape *from, const struct shape *to,
                                const struct shape *index)
{
    struct shape at = from->rank == to->rank ? *index : shape_of_rank(RANK_UNKNOWN);
    for (int i = 0; i < at.rank; i++) {
        if (dim_equal(from->dims[i], to->dims[i]))
            continue;
        for (int copy = 0; copy < MAX_COPIES && dim_at_most(from->dims[i], at.dims[i]); copy++)
            at.dims[i] = dim_sub(at.dims[i], from->dims[i]);
        if (!dim_at_most(dim_add(at.dims[i], dim_of(1)), from->dims[i]))
            at.dims[i] = dim_unknown();
    }
    return at;
}

/* A sum over axes of length 1 only takes them away. */
static bool sums_nothing(const struct node *node, const struct shape *from)
{
    unsigned axes = 0;
    bool is_idle = node->op == OP_REDUCE_SUM && reduce_axes(node, &axes);
    for (int i = 0; is_idle && i < from->rank; i++)
        is_idle = !(axes >> i & 1) || dim_is(from->dims[i], 1);
    return is_idle;
}

static struct element in_triangle(struct element_probe *probe, const struct node *node,
                                  const struct shape *index)
{
    struct element zero = element_of_real(0);
    struct element kept = probe_element(probe, node_input(node, 0), index);
    if (index->rank < 2)
        return element_unknown();
    struct dim diagonal = dim_sub(index->dims[index->rank - 1], index->dims[index->rank - 2]);
    struct dim beyond =
        dim_sub(diagonal, node_input(node, 1) ? value_integer(node_input(node, 1)) : dim_of(0));
    beyond = node_int(node, "upper", 1) ? beyond : dim_sub(dim_of(0), beyond);
    return dim_at_least(beyond, 0)           ? kept
           : dim_at_most(beyond, dim_of(-1)) ? zero
                                             : element_union(kept, zero);
}

static struct element in_range(struct element_probe *probe, const struct node *node,
                               const struct shape *index)
{
    struct shape none = shape_of_rank(0);
    enum dtype dtype = node->outputs[0]->dtype;
    struct element place = {index->dims[0], 0, LARGEST_DIM};
    struct element offset =
        element_apply(OP_MUL, dtype, place, probe_element(probe, node_input(node, 2), &none));
    return element_apply(OP_ADD, dtype, probe_element(probe, node_input(node, 0), &none), offset);
}

static struct element in_where(struct element_probe *probe, const struct node *node,
                               const struct shape *index)
{
    struct element condition = input_at(probe, node, 0, index);
    if (condition.lowest == condition.highest)
        return input_at(probe, node, condition.lowest != 0 ? 1 : 2, index);
    return element_union(input_at(probe, node, 1, index), input_at(probe, node, 2, index));
}

static struct element in_filled(const struct node *node)
{
    union cell fill;
    if (!constant_of_shape_fill(node, &fill))
        return element_unknown();
    return element_of_real(dtype_is_float(node->outputs[0]->dtype) ? fill.real
                                                                   : (double)fill.integer.constant);
}

static struct element in_elementwise(struct element_probe *probe, const struct node *node,
                                     const struct shape *index)
{
    if (!op_has(node->op, TRAIT_FOLDS_BOUNDS) ||
        (node->input_count > 2 && node->op != OP_MAX && node->op != OP_MIN))
        return element_unknown();
    enum dtype dtype = node->outputs[0]->dtype;
    struct element result = input_at(probe, node, 0, index);
    if (node->input_count == 1)
        return element_apply(node->op, dtype, result, result);
    for (size_t slot = 1; slot < node->input_count; slot++) {
        if (probe->steps_left <= 0)
            return element_unknown();
        result = element_apply(node->op, dtype, result, input_at(probe, node, slot, index));
    }
    return result;
}

static struct element in_node(struct element_probe *probe, const struct node *node,
                              const struct shape *index)
{
    struct shape from = value_shape(node_input(node, 0));
    struct shape to = value_shape(node->outputs[0]);
    struct shape at;
    if (op_has(node->op, TRAIT_RESHAPES) || node->op == OP_IDENTITY || sums_nothing(node, &from) ||
        pads_nothing(node))
        at = reshaped_index(probe, &from, &to, index);
    else if (node->op == OP_TILE)
        at = tiled_index(&from, &to, index);
    else if (node->op == OP_TRANSPOSE)
        at = transposed_index(node, index);
    else if (node->op == OP_SLICE)
        at = sliced_index(probe, node, index);
    else if (node->op == OP_GATHER)
        at = gathered_index(probe, node, index);
    else if (node->op == OP_GATHER_ND)
        at = probe_coordinates(probe, node, index);
    else if (node->op == OP_EXPAND)
        return input_at(probe, node, 0, index);
    else if (node->op == OP_CONCAT)
        return in_concat(probe, node, index);
    else if (node->op == OP_TRILU)
        return in_triangle(probe, node, index);
    else if (node->op == OP_RANGE)
        return in_range(probe, node, index);
    else if (node->op == OP_WHERE)
        return in_where(probe, node, index);
    else
        return node->op == OP_CONSTANT_OF_SHAPE ? in_filled(node)
                                                : in_elementwise(probe, node, index);
    return probe_element(probe, node_input(node, 0), &at);
}

static struct element in_input(struct element_probe *probe, const struct value *value,
                               const struct shape *index)
{
    if (value->rank != 2 || value->graph->owner)
        return element_unknown();
    probe->first_input = probe->first_input ? probe->first_input : value;
    if (!probe->supposes || (probe->input && probe->input != value))
        return element_unknown();
    for (int axis = 0; axis < 2; axis++)
        if (dim_may_depend_on(index->dims[axis], probe->query) ||
            (probe->has_place && !dim_equal(probe->place[axis], index->dims[axis])))
            return element_unknown();
    probe->input = value;
    probe->place[0] = index->dims[0];
    probe->place[1] = index->dims[1];
    probe->has_place = true;
    return probe->supposed;
}

/* An index with an unknown entry equals none, not even itself. */
static bool takes_guess(struct element_probe *probe, const struct value *value,
                        const struct shape *at)
{
    if (probe->guesses && !probe->guessed && at->rank >= 0 && shape_equal(at, at)) {
        probe->guessed = value;
        probe->guessed_at = *at;
    }
    return probe->guessed == value && shape_equal(at, &probe->guessed_at);
}

static bool takes_early_guess(struct element_probe *probe, const struct value *value,
                              const struct shape *at)
{
    if (!probe->guesses_early || value->dtype != DTYPE_BOOL || at->rank < 0 || !shape_equal(at, at))
        return false;
    if (!probe->guessed && !probe->skips--) {
        probe->guessed = value;
        probe->guessed_at = *at;
    }
    return takes_guess(probe, value, at);
}

static struct element probe_element(struct element_probe *probe, const struct value *value,
                                    const struct shape *index)
{
    struct shape at = index->rank == value->rank ? *index : shape_of_rank(value->rank);
    if (takes_early_guess(probe, value, &at))
        return element_of_real(probe->guess);
    struct element element = element_unknown();
    if (probe->steps_left-- > 0 && probe->depth < MAX_PROBE_DEPTH && at.rank >= 0) {
        probe->depth++;
        if (value_tensor(value) ||
            (value->cells && value->rank <= 1 && !value_made_by(value, OP_RANGE)))
            element = element_of_constant(value, &at);
        else if (value->producer && value->producer->outputs[0] == value)
            element = in_node(probe, value->producer, &at);
        else if (value->is_input)
            element = in_input(probe, value, &at);
        probe->depth--;
    }
    if (value->dtype != DTYPE_BOOL)
        return element;
    element = element_between(element.lowest > 0, element.highest != 0);
    bool is_open = element.lowest != element.highest;
    return is_open && takes_guess(probe, value, &at) ? element_of_real(probe->guess) : element;
}
