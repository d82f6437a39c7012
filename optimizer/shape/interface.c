#include "optimizer/shape/interface.h"

/* An axis is compared with this many others that had its name, which keeps the work linear. */
#define MAX_SIBLINGS 16
#define MAX_CACHE_STEPS 3

struct interface {
    struct axis_names *names;
    bool *is_loose, *is_fence; /* By value id. */
};

static bool value_is_interface(const struct value *value)
{
    return !value->graph->owner && (value->is_input || value_is_output(value));
}

static bool can_declare(const struct value *value)
{
    return value->dtype != DTYPE_UNKNOWN && value->rank != RANK_UNKNOWN;
}

/* ONNX Runtime takes an Add of like-named operands into a skip norm, which does not broadcast. */
static bool may_pass_for_residual(const struct node *add, const struct value *value, int axis,
                                  struct dim named)
{
    const struct value *other = node_other_input(add, value);
    if (value->rank != 3 || other->rank != 3)
        return false;
    struct dim beside = value_dim(other, axis);
    return !dim_equal(beside, value_dim(value, axis)) &&
           (other->is_input || dim_equal(beside, named));
}

/* Whether the axis can bear a name that stands for the dim `named`, without misleading anyone. */
static bool can_fence(const struct value *value, int axis, struct dim named)
{
    FOR_EACH_USE (use, value) {
        const struct node *reader = use->node;
        struct subgraph_cursor cursor = {0};
        trap_poll(value->graph->model->trap);
        if (!reader)
            continue;
        if (node_next_subgraph(reader, &cursor) ||
            (reader->op == OP_ADD && may_pass_for_residual(reader, value, axis, named)))
            return false;
        for (size_t i = 0; i < reader->output_count; i++)
            if (reader->outputs[i] && !can_declare(reader->outputs[i]))
                return false;
    }
    return true;
}

/* Of `first` and the names that inputs have got in its place, one that the axis can bear. */
static struct axis_name *find_bearable(struct axis_name *first, const struct value *value, int axis)
{
    struct dim dim = value_dim(value, axis);
    for (struct axis_name *name = first; name; name = name->sibling)
        if (dim_equal(name->dim, dim))
            return name;
    for (struct axis_name *name = first; name; name = name->sibling)
        if (dim_tied(name->dim, dim) && can_fence(value, axis, name->dim))
            return name;
    return NULL;
}

static void add_sibling(struct arena *arena, struct axis_name *first, const struct axis_name *added)
{
    struct axis_name *last = first;
    for (int count = 0; last->sibling; last = last->sibling)
        if (++count == MAX_SIBLINGS)
            return;
    /* A copy, as the name may head a list of its own. */
    last->sibling = arena_copy(arena, added, 1, sizeof *added);
    last->sibling->sibling = NULL;
}

static bool takes_cache(enum op op)
{
    return op == OP_SHAPE || op == OP_CONCAT || op == OP_ATTENTION ||
           op == OP_MS_MULTI_HEAD_ATTENTION || op == OP_MS_GROUP_QUERY_ATTENTION;
}

/* Whether it is only appended to or attended to, perhaps under other dims. */
static bool is_cache(const struct value *value, int steps_left)
{
    FOR_EACH_USE (use, value) {
        const struct node *reader = use->node;
        trap_poll(value->graph->model->trap);
        if (!reader || takes_cache(reader->op))
            continue;
        bool passes_on = op_has(reader->op, TRAIT_RESHAPES) || reader->op == OP_EXPAND;
        if (!passes_on || !steps_left || !is_cache(reader->outputs[0], steps_left - 1))
            return false;
    }
    return true;
}

/*
 * Runtimes and quantizers convert the floats that a model computes with, ahead of any fence, and
 * what they make inherits the name. Ids and masks are not converted, and caches are all alike.
 */
static bool is_activation(const struct value *input)
{
    return dtype_is_float(input->dtype) && !is_cache(input, MAX_CACHE_STEPS);
}

static struct axis_name *name_input_axis(struct interface *face, struct axis_name *first,
                                         const struct value *input, int axis)
{
    struct axis_name *name = first->is_given ? find_bearable(first, input, axis) : NULL;
    if (name)
        return name;
    if (first->is_given && !is_activation(input) && can_fence(input, axis, first->dim))
        return first;
    name = axis_name_for(face->names, first->text, value_dim(input, axis));
    if (name != first)
        add_sibling(face->names->model->scratch, first, name);
    return name;
}

/* Where no input had to give the name up, the original made the same claim. */
static struct axis_name *name_output_axis(struct interface *face, struct axis_name *first,
                                          const struct value *output, int axis)
{
    struct axis_name *name = first->is_given ? find_bearable(first, output, axis) : NULL;
    if (name)
        return name;
    if (first->is_given && (!first->sibling || can_fence(output, axis, first->dim)))
        return first;
    return axis_name_for(face->names, first->text, value_dim(output, axis));
}

static void name_axes(struct interface *face, struct declaration *declaration,
                      const struct value *value)
{
    for (int axis = 0; axis < declaration->rank && axis < MAX_RANK; axis++) {
        struct declared_dim *declared = &declaration->dims[axis];
        if (!declared->symbol)
            continue;
        struct axis_name *first = axis_name_find(face->names, declared->symbol);
        struct axis_name *name = declaration->value ? name_input_axis(face, first, value, axis)
                                                    : name_output_axis(face, first, value, axis);
        face->is_loose[value->id] |= !dim_equal(name->dim, value_dim(value, axis));
        declaration->is_restated |= name != first;
        declared->symbol = name->text;
    }
}

static bool reads_loose_name(const struct interface *face, const struct node *node)
{
    if (op_has(node->op, TRAIT_MEASURES))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node_input(node, i) && face->is_loose[node_input(node, i)->id])
            return true;
    return false;
}

/* A value that cannot be declared anew passes the name on, so the fence stands behind it. */
static void place_fences(struct interface *face, const struct graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        if (!reads_loose_name(face, node))
            continue;
        for (size_t i = 0; i < node->output_count; i++) {
            const struct value *output = node->outputs[i];
            if (output && can_declare(output) && !value_is_interface(output))
                face->is_fence[output->id] = true;
            else if (output)
                face->is_loose[output->id] = true;
        }
    }
}

const bool *interface_settle_names(struct axis_names *names)
{
    struct model *model = names->model;
    struct graph *graph = model->graph;
    struct interface face = {names, NEW(model->scratch, bool, model->value_ids),
                             NEW(model->scratch, bool, model->value_ids)};
    dims_enter(model->dims, graph, false);
    /* An input that nothing reads misleads nobody. */
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i].value->uses)
            name_axes(&face, &graph->inputs.items[i], graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        name_axes(&face, &graph->declared_outputs.items[i], graph->outputs[i].value);
    FOR_EACH_GRAPH (each, model)
        place_fences(&face, each);
    return face.is_fence;
}
