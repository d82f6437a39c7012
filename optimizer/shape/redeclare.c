#include "optimizer/shape/redeclare.h"

#include <string.h>

#include "optimizer/shape/infer.h"
#include "optimizer/shape/interface.h"
#include "optimizer/shape/stale.h"
#include "optimizer/shape/stated.h"

struct redeclaring {
    struct axis_names names;
    const bool *is_fence; /* By value id, as are the next two. */
    bool *needs_width, *is_declared;
};

static void mark_interface(struct redeclaring *r, const struct graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        r->is_declared[graph->inputs.items[i].value->id] = true;
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        r->is_declared[graph->outputs[i].value->id] = true;
}

/* An input or an output has a declaration of its own, with which a second might disagree. */
static bool describes_a_value(const struct redeclaring *r, const struct declaration *hint)
{
    const struct value *value = hint->value;
    return value && !value->dead && !strcmp(hint->name, value->name) && !r->is_declared[value->id];
}

static void drop_idle_hints(const struct redeclaring *r, struct graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->hints.count; i++)
        if (describes_a_value(r, &graph->hints.items[i]))
            graph->hints.items[count++] = graph->hints.items[i];
    graph->hints.count = count;
}

/* ONNX's inference takes a width of V that it does not know for 0, and so gives Y a width of 0. */
static void find_needed_widths(struct redeclaring *r, const struct graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        const struct value *value = node->op == OP_ATTENTION ? node_input(node, 2) : NULL;
        int64_t width = 0;
        if (value && value->dtype != DTYPE_UNKNOWN && value->rank == 3 && value->producer &&
            value_can_state_width(value) && dim_constant(value_dim(value, 2), &width))
            r->needs_width[value->id] = true;
    }
}

/* Quantizers take types from ONNX's inference, which stops at an operator that it lacks. */
static bool needs_type(const struct value *value)
{
    enum op op = value->producer ? value->producer->op : OP_UNKNOWN;
    return value->dtype != DTYPE_UNKNOWN &&
           (op_is_microsoft(op) || op_has(op, TRAIT_NONSTANDARD | TRAIT_PREDATES_STANDARD));
}

static struct declared_dim true_dim(struct redeclaring *r, const char *wanted, struct dim dim)
{
    int64_t size = 0;
    if (!wanted && dim_constant(dim, &size))
        return (struct declared_dim){size, NULL};
    bool is_free = wanted && !axis_name_find(&r->names, wanted)->is_given;
    if (!dim_is_known(dim) && !is_free)
        return (struct declared_dim){-1, NULL};
    return (struct declared_dim){-1, axis_name_for(&r->names, wanted, dim)->text};
}

static void restate_axis(struct redeclaring *r, struct declaration *declaration,
                         const struct value *value, int axis)
{
    struct declared_dim *declared = &declaration->dims[axis];
    bool is_needed = r->is_fence[value->id] || (r->needs_width[value->id] && axis == 2);
    if (!declared->symbol && (declared->size >= 0 || !is_needed))
        return;
    struct declared_dim dim = true_dim(r, declared->symbol, value_dim(value, axis));
    if (dim.symbol && declared->symbol && !strcmp(dim.symbol, declared->symbol))
        return;
    *declared = dim;
    declaration->is_restated = true;
}

static void restate(struct redeclaring *r, struct declaration *declaration,
                    const struct value *value, bool needs_rank)
{
    trap_poll(value->graph->model->trap);
    needs_rank |= r->is_fence[value->id] || r->needs_width[value->id];
    if (needs_rank && !declaration->has_shape && value->rank != RANK_UNKNOWN &&
        value->dtype != DTYPE_UNKNOWN)
        declaration_take_rank(declaration, value);
    if (needs_type(value) && declaration->dtype == DTYPE_UNKNOWN) {
        declaration->dtype = value->dtype;
        declaration->is_restated = true;
    }
    for (int axis = 0; axis < declaration->rank; axis++)
        restate_axis(r, declaration, value, axis);
}

static void add_hints(struct redeclaring *r, struct graph *graph)
{
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        r->is_declared[graph->outputs[i].value->id] = true;
    for (size_t i = 0; i < graph->hints.count; i++)
        r->is_declared[graph->hints.items[i].value->id] |=
            graph->hints.items[i].value->graph == graph;
    FOR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            struct value *value = node->outputs[i];
            if (value && !r->is_declared[value->id] &&
                (needs_type(value) || r->is_fence[value->id] || r->needs_width[value->id]))
                *LIST_PUSH(graph->model->arena, &graph->hints) =
                    (struct declaration){value->name, value, .rank = RANK_UNKNOWN};
        }
    }
}

static void restate_inner(struct redeclaring *r, struct graph *graph)
{
    add_hints(r, graph);
    for (size_t i = 0; graph->owner && i < graph->inputs.count; i++)
        restate(r, &graph->inputs.items[i], graph->inputs.items[i].value, false);
    for (size_t i = 0; graph->owner && i < graph->declared_outputs.count; i++)
        restate(r, &graph->declared_outputs.items[i], graph->outputs[i].value,
                graph_needs_output_ranks(graph));
    for (size_t i = 0; i < graph->hints.count; i++)
        restate(r, &graph->hints.items[i], graph->hints.items[i].value, false);
}

void model_redeclare(struct model *model)
{
    if (!model->dims)
        model_infer(model);
    struct arena_mark mark = arena_mark(model->scratch);
    struct redeclaring r = {.needs_width = NEW(model->scratch, bool, model->value_ids),
                            .is_declared = NEW(model->scratch, bool, model->value_ids)};
    mark_interface(&r, model->graph);
    FOR_EACH_GRAPH (graph, model) {
        dims_enter(model->dims, graph, false);
        drop_idle_hints(&r, graph);
        if (model->has_had[OP_ATTENTION])
            find_needed_widths(&r, graph);
    }
    model_drop_stale_shapes(model);
    axis_names_init(&r.names, model);
    r.is_fence = interface_settle_names(&r.names);
    FOR_EACH_GRAPH (graph, model) {
        dims_enter(model->dims, graph, false);
        restate_inner(&r, graph);
    }
    arena_rewind(model->scratch, mark);
}
