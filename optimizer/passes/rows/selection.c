#include "optimizer/passes/rows/selection.h"

/* Picking more saves too little to pay for the copies. */
#define MOST_PLACES 64

static bool has_few_places(struct selection *s, int axis, int64_t places)
{
    int64_t length = 0;
    if (axis != 0 && axis != 1)
        return false;
    s->axes = 1U << axis;
    s->places = places;
    return places > 0 && places <= MOST_PLACES &&
           (!dim_constant(value_dim(s->source, axis), &length) || 2 * places <= length);
}

/* One row for each sequence, however the indices are computed. */
static bool has_few_rows(struct selection *s)
{
    struct shape picked = value_shape(s->node->outputs[0]);
    struct dim rows = shape_product(&picked, 0, picked.rank - 1);
    struct dim batch = value_dim(s->source, 0);
    s->axes = ROW_AXES;
    return (picked.rank == 2 || picked.rank == 3) && !dim_is(value_dim(s->source, 1), 1) &&
           (dim_broadcasts_to(rows, batch) || dim_broadcasts_to(batch, rows) ||
            dim_named_alike(rows, batch)) &&
           (picked.rank == 2 || dim_is(picked.dims[1], 1));
}

static bool read_gather(struct selection *s)
{
    const struct value *indices = node_input(s->node, 1);
    s->first = value_integer(indices);
    return (indices->rank == 0 || indices->rank == 1) &&
           has_few_places(s, axis_within(node_int(s->node, "axis", 0), 3), value_count(indices));
}

static bool read_single(const struct node *node, const char *name, size_t slot, int64_t *number)
{
    struct int_list list = node_int_list(node, name, slot);
    return !list.given ||
           (list.known && list.count == 1 && dim_constant(int_list_at(&list, 0), number));
}

static bool read_slice(struct selection *s)
{
    int64_t start = 0;
    int64_t end = 0;
    int64_t axis = 0;
    int64_t step = 1;
    if (!read_single(s->node, "starts", 1, &start) || !read_single(s->node, "ends", 2, &end) ||
        !read_single(s->node, "axes", 3, &axis) || !read_single(s->node, "steps", 4, &step) ||
        step != 1 || start < -MOST_PLACES || start > LARGEST_DIM)
        return false;
    s->first = dim_of(start);
    if (start < 0 && end >= 0)
        end = end >= LARGEST_DIM ? 0 : start;
    return end > start && has_few_places(s, axis_within(axis, 3), end - start);
}

static bool read_gather_nd(struct selection *s)
{
    int64_t batch = node_int(s->node, "batch_dims", 0);
    return (batch == 0 || batch == 1) && dim_is(value_dim(node_input(s->node, 1), -1), 2 - batch) &&
           has_few_rows(s);
}

/* The places of a GatherElements before they are repeated along the row, or NULL. */
static struct value *repeated_places(const struct node *node)
{
    const struct node *repeat = node_input(node, 1)->producer;
    if (!repeat || (repeat->op != OP_EXPAND && repeat->op != OP_TILE))
        return NULL;
    struct value *places = node_input(repeat, 0);
    const struct value *indices = repeat->outputs[0];
    bool only_widens =
        places->rank == 3 && dim_is(value_dim(places, 2), 1) && dim_is(value_dim(indices, 1), 1);
    return only_widens ? places : NULL;
}

static bool read_gather_elements(struct selection *s)
{
    return axis_within(node_int(s->node, "axis", 0), 3) == 1 && repeated_places(s->node) &&
           dim_equal(value_dim(node_input(s->node, 1), 2), value_dim(s->source, 2)) &&
           has_few_rows(s);
}

static bool read_flat_gather(struct selection *s)
{
    const struct value *flat = s->entry->outputs[0];
    s->node = value_only_reader(flat);
    return flat->rank == 2 && !flat->pinned &&
           dim_equal(value_dim(flat, 1), value_dim(s->source, 2)) && s->node &&
           s->node->op == OP_GATHER && s->node->graph == s->entry->graph &&
           node_input(s->node, 0) == flat && axis_within(node_int(s->node, "axis", 0), 2) == 0 &&
           has_few_rows(s);
}

bool selection_read(struct node *entry, struct selection *s)
{
    *s = (struct selection){.node = entry, .entry = entry, .source = node_input(entry, 0)};
    if (!s->source || s->source->rank != 3 || !node_output(entry, 0) || entry->is_sharded)
        return false;
    switch (entry->op) {
    case OP_GATHER:
        return read_gather(s);
    case OP_SLICE:
        return read_slice(s);
    case OP_GATHER_ND:
        return read_gather_nd(s);
    case OP_GATHER_ELEMENTS:
        return read_gather_elements(s);
    default:
        return op_has(entry->op, TRAIT_RESHAPES) && read_flat_gather(s);
    }
}

struct value *selection_apply_along(struct builder *b, const struct selection *s,
                                    struct value *value, int axis)
{
    if (s->node->op == OP_GATHER) {
        struct value *indices = node_input(s->node, 1);
        return build_gather(b, value, axis,
                            indices->rank ? indices : build_reshape(b, indices, INTS(1)));
    }
    int64_t start = 0;
    int64_t end = 0;
    read_single(s->node, "starts", 1, &start);
    read_single(s->node, "ends", 2, &end);
    return build_slice(b, value, axis, start, end);
}

static struct value *gather_like(struct builder *b, const struct node *node, struct value *value,
                                 struct value *indices)
{
    struct node *twin = STAGE(b, node->op, value, indices);
    stage_attrs_of(twin, node);
    return stage_finish(twin);
}

static struct value *apply_gather_elements(struct builder *b, const struct selection *s,
                                           struct value *value)
{
    struct value *indices = node_input(s->node, 1);
    if (dim_equal(value_dim(value, 2), value_dim(indices, 2)))
        return gather_like(b, s->node, value, indices);
    int64_t size = 0;
    struct value *width = dim_constant(value_dim(value, 2), &size)
                              ? build_ints(b, &size, 1)
                              : build_slice(b, BUILD(b, OP_SHAPE, value), 0, 2, 3);
    indices = BUILD(b, OP_EXPAND, build_slice(b, indices, 2, 0, 1), width);
    return gather_like(b, s->node, value, indices);
}

struct value *selection_apply(struct builder *b, const struct selection *s, struct value *value)
{
    if (s->axes != ROW_AXES)
        return selection_apply_along(b, s, value, s->axes == 2);
    if (s->node->op == OP_GATHER_ELEMENTS)
        return apply_gather_elements(b, s, value);
    struct value *indices = node_input(s->node, 1);
    if (s->node->outputs[0]->rank == 2)
        indices = build_unsqueeze(b, indices, INTS(1));
    if (s->node->op == OP_GATHER_ND)
        return gather_like(b, s->node, value, indices);
    struct node *flatten = STAGE(b, OP_FLATTEN, value);
    stage_int(flatten, "axis", 2);
    return build_gather(b, stage_finish(flatten), 0, indices);
}

struct value *selection_finish(struct builder *b, const struct selection *s, struct value *picked)
{
    if (s->node->outputs[0]->rank == 3)
        return picked;
    return build_squeeze(b, picked, INTS(s->axes != 1));
}
