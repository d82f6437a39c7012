#include "optimizer/passes/attention/frames.h"

#include "optimizer/shape/infer.h"
#include "optimizer/shape/view.h"

struct frame frame_with_keys_at(const struct value *value, int axis)
{
    struct frame frame = {.value = value};
    for (int i = 0; i < value->rank; i++)
        frame.order[i] = i == value->rank - 1 ? axis : i + (i >= axis);
    return frame;
}

struct frame frame_moved_to(struct frame frame, const struct value *value)
{
    if (value->rank != frame_rank(&frame))
        return frame_with_keys_at(value, value->rank - 1);
    frame.value = value;
    return frame;
}

int frame_rank(const struct frame *frame)
{
    return frame->value->rank;
}

int frame_key_axis(const struct frame *frame)
{
    return frame_rank(frame) > 0 ? frame->order[frame_rank(frame) - 1] : 0;
}

bool frame_is_plain(const struct frame *frame)
{
    for (int i = 0; i < frame_rank(frame); i++)
        if (frame->order[i] != i)
            return false;
    return true;
}

struct shape frame_turn(const struct frame *frame, struct shape shape)
{
    struct shape turned = shape_of_rank(frame_rank(frame));
    for (int i = 0; i < turned.rank; i++) {
        int at = frame->order[i] - (turned.rank - shape.rank);
        turned.dims[i] = at < 0 ? dim_of(1) : shape.dims[at];
    }
    return turned;
}

struct shape frame_unturn(const struct frame *frame, struct shape shape)
{
    struct shape own = shape;
    for (int i = 0; i < shape.rank; i++)
        own.dims[frame->order[i]] = shape.dims[i];
    return own;
}

struct shape frame_shape(const struct frame *frame)
{
    return frame_turn(frame, value_shape(frame->value));
}

struct dim frame_dim(const struct frame *frame, int axis)
{
    axis = axis_within(axis, frame_rank(frame));
    return axis < 0 ? dim_unknown() : value_dim(frame->value, frame->order[axis]);
}

static bool cross_transpose(struct frame *frame, const struct node *node, const struct value *to)
{
    int permutation[MAX_RANK] = {0};
    int inverse[MAX_RANK] = {0};
    if (transpose_permutation(node, permutation) != frame_rank(frame) ||
        to->rank != frame_rank(frame))
        return false;
    for (int i = 0; i < to->rank; i++)
        inverse[permutation[i]] = i;
    for (int i = 0; i < to->rank; i++)
        frame->order[i] = (to == node->outputs[0] ? inverse : permutation)[frame->order[i]];
    frame->value = to;
    return true;
}

/* The axis of `shape` that is the innermost part of what is left of the view, or -1. */
static int take_innermost(struct view *flat, const struct shape *shape, unsigned taken)
{
    struct factor *last = &flat->factors[flat->count - 1];
    for (int axis = shape->rank; axis--;) {
        struct dim rest = dim_div_exact(last->size, shape->dims[axis]);
        if (taken >> axis & 1 || dim_is(shape->dims[axis], 1) || !dim_is_known(rest) ||
            !dim_equal(last->stride, shape_product(shape, axis + 1, shape->rank)))
            continue;
        *last = (struct factor){rest, dim_mul(last->stride, shape->dims[axis]), 0};
        flat->count -= dim_is(rest, 1);
        return axis;
    }
    return -1;
}

/* The last axis of length 1 that is not taken, or -1. */
static int spare_unit(const struct shape *shape, unsigned taken)
{
    int axis = shape->rank - 1;
    while (axis >= 0 && (taken >> axis & 1 || !dim_is(shape->dims[axis], 1)))
        axis--;
    return axis;
}

/* Orders the axes from the last. Those of length 1 go first, but for a single query or key. */
static bool cross_reshape(struct frame *frame, const struct value *to)
{
    struct shape from = value_shape(frame->value);
    struct shape shape = value_shape(to);
    struct view flat = view_of(&from);
    struct frame next = {.value = to};
    unsigned taken = 0;
    view_permute(&flat, frame->order, from.rank);
    if (!view_reshape(&flat, &(struct shape){1, {shape_product(&from, 0, from.rank)}}))
        return false;
    for (int place = shape.rank; place--;) {
        bool is_single = place >= shape.rank - 2 && dim_is(frame_dim(frame, place - shape.rank), 1);
        int axis = is_single || !flat.count ? spare_unit(&shape, taken) : -1;
        if (axis < 0 && flat.count)
            axis = take_innermost(&flat, &shape, taken);
        if (axis < 0)
            return false;
        taken |= 1U << axis;
        next.order[place] = axis;
    }
    bool keeps_rows = !flat.count && dim_equal(frame_dim(&next, -1), frame_dim(frame, -1));
    *frame = next;
    return keeps_rows;
}

/* Whether the elements lie in the frame's order already, as they do around axes of length 1. */
static bool is_in_order(const struct frame *frame)
{
    int last = -1;
    for (int i = 0; i < frame_rank(frame); i++) {
        if (dim_is(frame_dim(frame, i), 1))
            continue;
        if (frame->order[i] < last)
            return false;
        last = frame->order[i];
    }
    return true;
}

bool frame_cross(struct frame *frame, const struct node *node)
{
    const struct value *to =
        frame->value == node->outputs[0] ? node_input(node, 0) : node->outputs[0];
    if (to->rank < 1 || frame_rank(frame) < 1)
        return false;
    if (node->op == OP_TRANSPOSE)
        return cross_transpose(frame, node, to);
    if (!is_in_order(frame) || !dim_equal(frame_dim(frame, -1), value_dim(to, -1)))
        return cross_reshape(frame, to);
    *frame = frame_with_keys_at(to, to->rank - 1);
    return true;
}
