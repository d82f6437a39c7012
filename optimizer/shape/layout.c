/* Operators that rearrange, cut, join or repeat a tensor. */
#include "optimizer/shape/families.h"

/* The dims that a 1-D input lists. If only its length is known, so is only the rank. */
static struct shape listed_shape(const struct node *node, size_t input)
{
    struct int_list list = node_int_list(node, NULL, input);
    struct shape shape = shape_of_rank(value_count(node_input(node, input)));
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = int_list_at(&list, (size_t)i);
    return shape;
}

/* A computed size that turns out to be 0 copies the input's dim, unless that is 0 then too. */
static bool stands_for_itself(struct dim size, struct dim copied, bool may_copy)
{
    if (!dim_at_least(size, 0))
        return dim_equal(size, copied);
    return !may_copy || dim_taken_for_positive(size) || dim_broadcasts_to(size, copied) ||
           dim_is_known(dim_div_exact(copied, size));
}

/* Whether a size of 0 at that axis would leave no elements for a shape that needs some. */
static bool zero_fails(const struct shape *from, struct shape listed, int axis)
{
    struct dim size = listed.dims[axis];
    bool fails =
        size.terms && dim_is_known(dim_div_exact(shape_product(from, 0, from->rank), size));
    listed.dims[axis] = from->dims[axis];
    for (int i = 0; fails && i < listed.rank; i++)
        fails = dim_is_positive(listed.dims[i], FOOTING_PROOF);
    return fails;
}

/* Beside a dim of 0, a -1 could be anything. */
static void require_others_positive(const struct shape *from, const struct shape *to,
                                    bool zero_copies)
{
    for (int i = 0; i < to->rank; i++) {
        if (!zero_copies)
            dim_require_positive(to->dims[i], FOOTING_OLDER_RUNTIME);
        else if ((from->rank >= 0 && i >= from->rank) ||
                 dim_broadcasts_to(to->dims[i], from->dims[i]) ||
                 dim_is_known(dim_div_exact(from->dims[i], to->dims[i])))
            dim_require_positive(to->dims[i], FOOTING_PROOF);
    }
}

static struct shape reshape(const struct node *node)
{
    struct shape from = input_shape(node, 0);
    const struct shape listed = listed_shape(node, 1);
    struct shape to = listed;
    bool zero_copies = !node_int(node, "allowzero", 0);
    int open = -1;
    for (int i = 0; i < to.rank; i++) {
        struct dim *dim = &to.dims[i];
        bool may_copy =
            zero_copies && (from.rank < 0 || (i < from.rank && !zero_fails(&from, listed, i)));
        if (dim_is(*dim, -1) && open < 0) {
            open = i;
            *dim = dim_of(1);
        } else if (zero_copies && dim_is(*dim, 0)) {
            *dim = from.dims[i];
        } else if (!stands_for_itself(*dim, from.dims[i], may_copy)) {
            *dim = dim_unknown();
        }
    }
    struct dim count = shape_product(&from, 0, from.rank);
    if (open >= 0) {
        require_others_positive(&from, &to, zero_copies);
        to.dims[open] = dim_div_floor(count, shape_product(&to, 0, to.rank));
    }
    dim_require_equal(count, shape_product(&to, 0, to.rank));
    return to;
}

static struct shape flatten(const struct node *node)
{
    struct shape from = input_shape(node, 0);
    struct shape to = shape_of_rank(2);
    int64_t wanted = node_int(node, "axis", 1);
    int axis = wanted == from.rank ? from.rank : axis_within(wanted, from.rank);
    if (axis >= 0) {
        to.dims[0] = shape_product(&from, 0, axis);
        to.dims[1] = shape_product(&from, axis, from.rank);
    }
    return to;
}

static struct shape squeeze(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct int_list list = node_int_list(node, "axes", 1);
    unsigned axes = 0;
    /* Runtimes disagree on whether an empty list means no axis or every axis of length 1. */
    if (list.given && (!list.count || !int_list_axes(&list, shape.rank, &axes)))
        return shape_of_rank(RANK_UNKNOWN);
    for (int i = shape.rank - 1; i >= 0; i--) {
        if (list.given ? axes >> i & 1 : dim_is(shape.dims[i], 1)) {
            dim_require_equal(shape.dims[i], dim_of(1));
            shape_erase(&shape, i);
        } else if (!list.given && !dim_at_least(shape.dims[i], 2) && !dim_is(shape.dims[i], 0)) {
            return shape_of_rank(RANK_UNKNOWN);
        }
    }
    return shape;
}

static struct shape unsqueeze(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct int_list list = node_int_list(node, "axes", 1);
    unsigned axes = 0;
    if (shape.rank < 0 || list.count > MAX_RANK ||
        !int_list_axes(&list, shape.rank + (int)list.count, &axes))
        return shape_of_rank(RANK_UNKNOWN);
    for (int i = 0; i < MAX_RANK; i++)
        if (axes >> i & 1)
            shape_insert(&shape, i, dim_of(1));
    return shape;
}

int transpose_permutation(const struct node *node, int *permutation)
{
    const struct attr *perm = node_attr(node, "perm", ATTR_INTS);
    int rank = node_input(node, 0)->rank;
    if (perm && (perm->count > MAX_RANK || (rank >= 0 && perm->count != (size_t)rank)))
        return -1;
    rank = perm ? (int)perm->count : rank;
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        int64_t axis = perm ? perm->ints[i] : rank - 1 - i;
        if (axis < 0 || axis >= rank || seen >> axis & 1)
            return -1;
        seen |= 1U << axis;
        permutation[i] = (int)axis;
    }
    return rank;
}

static struct shape transpose(const struct node *node)
{
    int permutation[MAX_RANK] = {0};
    struct shape from = input_shape(node, 0);
    struct shape to = shape_of_rank(transpose_permutation(node, permutation));
    for (int i = 0; i < to.rank; i++)
        to.dims[i] = from.dims[permutation[i]];
    return to;
}

/* Of parts that may all be empty, the last counts if it is appended to caches, or has a length. */
static struct dim dim_of_new_part(const struct node *node, int axis, int at)
{
    const struct value *last = node_input(node, node->input_count - 1);
    struct dim common = value_dim(last, at);
    bool has_length = dim_is_positive(value_dim(last, axis), FOOTING_PROOF);
    for (size_t i = 0; i + 1 < node->input_count; i++) {
        const struct value *part = node_input(node, i);
        bool gives_way = has_length || dim_has_key_cache(value_dim(part, axis));
        if (!(gives_way ? dim_taken_for_equal : dim_equal)(common, value_dim(part, at)))
            return dim_unknown();
    }
    return common;
}

static struct shape concat(const struct node *node)
{
    int rank = RANK_UNKNOWN;
    for (size_t i = 0; i < node->input_count && rank < 0; i++)
        rank = node_input(node, i)->rank;
    int axis = axis_within(node_int(node, "axis", 0), rank);
    struct shape shape = shape_of_rank(axis < 0 ? RANK_UNKNOWN : rank);
    struct dim length = dim_of(0);
    for (size_t i = 0; i < node->input_count && axis >= 0; i++) {
        struct shape part = input_shape(node, i);
        if (part.rank >= 0 && part.rank != rank)
            return shape_of_rank(RANK_UNKNOWN);
        length = dim_add(length, part.dims[axis]);
        /* ONNX Runtime ignores the other dims of an empty part, such as an empty cache's batch. */
        struct dim count = shape_product(&part, 0, rank);
        bool is_checked = dim_is_positive(count, FOOTING_PROOF);
        bool fixes_dims = !dim_is(count, 0) && part.rank == rank;
        for (int at = 0; at < rank; at++) {
            if (at == axis)
                continue;
            dim_tie(value_dim(node_input(node, 0), at), part.dims[at]);
            if (is_checked || (fixes_dims && !part.dims[at].terms))
                shape.dims[at] = dim_require_equal(shape.dims[at], part.dims[at]);
        }
    }
    for (int at = 0; at < shape.rank; at++)
        if (at == axis || !dim_is_known(shape.dims[at]))
            shape.dims[at] = at == axis ? length : dim_of_new_part(node, axis, at);
    return shape;
}

static void split(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct int_list sizes = node_int_list(node, "split", 1);
    int axis = axis_within(node_int(node, "axis", 0), shape.rank);
    struct dim whole = axis < 0 ? dim_unknown() : shape.dims[axis];
    struct dim each = dim_div_ceil(whole, dim_of((int64_t)node->output_count));
    struct dim done = dim_of(0);
    shape.rank = axis < 0 ? RANK_UNKNOWN : shape.rank;
    for (size_t i = 0; i < node->output_count; i++) {
        struct dim even = i + 1 < node->output_count ? each : dim_sub(whole, done);
        struct dim size = sizes.given ? int_list_at(&sizes, i) : even;
        if (axis >= 0)
            shape.dims[axis] = size;
        refine_output(node, i, shape);
        done = dim_add(done, size);
    }
    dim_require_equal(whole, done);
}

/* An index as Slice reads it: from the end if negative, then clamped to `lowest`..`highest`. */
static struct dim clamp_index(struct dim index, struct dim length, int64_t lowest,
                              struct dim highest)
{
    if (dim_at_least(index, LARGEST_DIM))
        return highest;
    if (dim_at_most(index, dim_of(-LARGEST_DIM)))
        return dim_of(lowest);
    if (dim_at_least(index, 0))
        return dim_min(index, highest);
    if (dim_at_most(index, dim_of(-1)))
        return dim_max(dim_add(index, length), dim_of(lowest));
    /* In x[-n:], an n of 0 counts from the front. */
    if (dim_at_most(index, dim_of(0)) && !lowest)
        return dim_mul(dim_max(dim_add(index, length), dim_of(0)),
                       dim_min(dim_sub(dim_of(0), index), dim_of(1)));
    return dim_unknown();
}

static void slice_axis(struct slicing *slicing, int axis, struct dim start, struct dim end,
                       int64_t step)
{
    struct dim *length = &slicing->shape.dims[axis];
    struct dim last = dim_sub(*length, dim_of(1));
    struct dim span = dim_unknown();
    if (step > 0) {
        start = clamp_index(start, *length, 0, *length);
        span = dim_sub(clamp_index(end, *length, 0, *length), start);
    } else if (step < 0 && step != INT64_MIN && !dim_at_least(end, LARGEST_DIM)) {
        /* Runtimes disagree on what the largest end means when stepping backwards. */
        start = dim_min(clamp_index(start, *length, 0, last), last);
        span = dim_sub(start, clamp_index(end, *length, -1, last));
    } else {
        step = 0;
    }
    *length = dim_div_ceil(dim_max(span, dim_of(0)), dim_of(step < 0 ? -step : step));
    slicing->starts[axis] = start;
    slicing->steps[axis] = step;
}

struct slicing slice_analyze(const struct node *node)
{
    struct slicing slicing = {.shape = input_shape(node, 0)};
    struct int_list starts = node_int_list(node, "starts", 1);
    struct int_list ends = node_int_list(node, "ends", 2);
    struct int_list axes = node_int_list(node, "axes", 3);
    struct int_list steps = node_int_list(node, NULL, 4);
    int rank = slicing.shape.rank;
    unsigned bits = 0;
    if (axes.given ? !int_list_axes(&axes, rank, &bits)
                   : !starts.known || (int64_t)starts.count > rank) {
        slicing.shape = shape_of_rank(rank);
        return slicing;
    }
    for (int i = 0; i < rank; i++)
        slicing.steps[i] = 1;
    for (size_t i = 0; i < (axes.given ? axes.count : starts.count); i++) {
        int axis = axes.given ? axis_within(int_list_at(&axes, i).constant, rank) : (int)i;
        int64_t step = !steps.given;
        dim_constant(int_list_at(&steps, i), &step);
        slice_axis(&slicing, axis, int_list_at(&starts, i), int_list_at(&ends, i), step);
    }
    return slicing;
}

static struct shape expand(const struct node *node)
{
    struct shape listed = listed_shape(node, 1);
    for (int i = 0; i < listed.rank; i++)
        dim_require_at_least(listed.dims[i], 0);
    return shape_broadcast(input_shape(node, 0), listed);
}

static struct shape tile(const struct node *node)
{
    struct shape from = input_shape(node, 0);
    struct shape to = listed_shape(node, 1);
    for (int i = 0; i < to.rank; i++)
        to.dims[i] = dim_mul(from.dims[i], to.dims[i]);
    return to;
}

bool pads_nothing(const struct node *node)
{
    if (node->op != OP_PAD)
        return false;
    struct int_list pads = node_int_list(node, "pads", 1);
    bool is_idle = pads.known;
    for (size_t i = 0; is_idle && i < pads.count; i++)
        is_idle = dim_is(int_list_at(&pads, i), 0);
    return is_idle;
}

static struct shape pad(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct int_list pads = node_int_list(node, "pads", 1);
    struct int_list axes = node_int_list(node, NULL, 3);
    size_t count = axes.given ? axes.count : (size_t)shape.rank;
    unsigned bits = 0;
    if (shape.rank < 0 || pads.count != 2 * count ||
        (axes.given && !int_list_axes(&axes, shape.rank, &bits)))
        return shape_of_rank(shape.rank);
    for (size_t i = 0; i < count; i++) {
        int axis = axes.given ? axis_within(int_list_at(&axes, i).constant, shape.rank) : (int)i;
        struct dim added = dim_add(int_list_at(&pads, i), int_list_at(&pads, i + count));
        shape.dims[axis] = dim_add(shape.dims[axis], added);
    }
    return shape;
}

static void constant_of_shape(const struct node *node)
{
    const struct attr *fill = node_attr(node, "value", ATTR_TENSOR);
    const struct tensor *tensor = fill && fill->nested ? fill->nested->tensor : NULL;
    value_refine(node->outputs[0], tensor ? tensor->dtype : DTYPE_F32, listed_shape(node, 0));
}

bool infer_layout(const struct node *node)
{
    static struct shape (*const rules[OP_COUNT])(const struct node *) = {
        [OP_RESHAPE] = reshape,     [OP_FLATTEN] = flatten,     [OP_SQUEEZE] = squeeze,
        [OP_UNSQUEEZE] = unsqueeze, [OP_TRANSPOSE] = transpose, [OP_CONCAT] = concat,
        [OP_EXPAND] = expand,       [OP_TILE] = tile,           [OP_PAD] = pad,
    };
    if (rules[node->op])
        refine_output(node, 0, rules[node->op](node));
    else if (node->op == OP_SLICE)
        refine_output(node, 0, slice_analyze(node).shape);
    else if (node->op == OP_SPLIT)
        split(node);
    else if (node->op == OP_CONSTANT_OF_SHAPE)
        constant_of_shape(node);
    else
        return false;
    return true;
}
