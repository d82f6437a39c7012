#include "optimizer/shape/stale.h"

#include "optimizer/shape/facts.h"

struct audit {
    struct table input_dims; /* The dynamic ones. */
    bool is_stale;           /* One recorded shape is wrong, so the others prove nothing. */
};

enum place { PLACE_HINT, PLACE_OUTPUT, PLACE_BODY };

typedef void (*visit_fn)(struct audit *, enum place, struct declaration *, const struct value *);

void declaration_take_rank(struct declaration *declaration, const struct value *value)
{
    declaration->dims = NEW(value->graph->model->arena, struct declared_dim, (size_t)value->rank);
    for (int axis = 0; axis < value->rank; axis++)
        declaration->dims[axis].size = -1;
    declaration->rank = value->rank;
    if (declaration->dtype == DTYPE_UNKNOWN)
        declaration->dtype = value->dtype;
    declaration->has_shape = declaration->has_new_shape = declaration->is_restated = true;
}

static void list_input_dims(struct audit *audit, const struct graph *graph)
{
    dims_enter(graph->model->dims, graph, false);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct value *input = graph->inputs.items[i].value;
        for (int axis = 0; axis < input->rank; axis++) {
            struct dim dim = value_dim(input, axis);
            if (dim.terms)
                table_set(&audit->input_dims,
                          arena_copy(audit->input_dims.arena, &dim, 1, sizeof dim), sizeof dim,
                          audit);
        }
    }
}

static bool has_wrong_rank(const struct declaration *declaration, const struct value *value)
{
    return declaration->has_shape && value->rank != RANK_UNKNOWN &&
           value->rank != declaration->rank;
}

static bool is_other_constant(struct dim dim, int64_t size)
{
    return !dim.terms && dim.constant != size;
}

static void find_fault(struct audit *audit, enum place place, struct declaration *declaration,
                       const struct value *value)
{
    /* Exporters are careless about the ranks of a body's counters and conditions. */
    if (has_wrong_rank(declaration, value)) {
        audit->is_stale |= place == PLACE_HINT;
        return;
    }
    for (int axis = 0; axis < declaration->rank; axis++) {
        struct dim dim = value_dim(value, axis);
        int64_t size = declaration->dims[axis].size;
        audit->is_stale |= size >= 0 && (is_other_constant(dim, size) ||
                                         table_get(&audit->input_dims, &dim, sizeof dim));
    }
}

static bool is_static(const struct declaration *declaration)
{
    for (int axis = 0; axis < declaration->rank; axis++)
        if (declaration->dims[axis].size < 0)
            return false;
    return true;
}

static bool is_read(const struct value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node)
            return true;
    return false;
}

/* Whether the sizes that inference cannot confirm must go. */
static bool is_in_doubt(const struct audit *audit, enum place place,
                        const struct declaration *declaration, const struct value *value)
{
    /* An output is part of the interface, and misleads only the nodes that read it. */
    if (place == PLACE_OUTPUT)
        return audit->is_stale && is_read(value);
    /* A Loop that never starts takes the shapes of its results from its body's declarations. */
    if (place == PLACE_BODY)
        return audit->is_stale;
    return audit->is_stale || (audit->input_dims.count && is_static(declaration));
}

static void correct(struct audit *audit, enum place place, struct declaration *declaration,
                    const struct value *value)
{
    trap_poll(value->graph->model->trap);
    if (has_wrong_rank(declaration, value))
        declaration_take_rank(declaration, value);
    bool in_doubt = is_in_doubt(audit, place, declaration, value);
    for (int axis = 0; axis < declaration->rank; axis++) {
        struct dim dim = value_dim(value, axis);
        int64_t *size = &declaration->dims[axis].size;
        if (*size >= 0 && (is_other_constant(dim, *size) || (in_doubt && !dim_is(dim, *size)))) {
            *size = -1;
            declaration->is_restated = true;
        }
    }
}

static void visit_records(struct audit *audit, struct model *model, visit_fn visit)
{
    FOR_EACH_GRAPH (graph, model) {
        trap_poll(model->trap);
        dims_enter(model->dims, graph, false);
        for (size_t i = 0; graph->owner && i < graph->inputs.count; i++)
            visit(audit, PLACE_BODY, &graph->inputs.items[i], graph->inputs.items[i].value);
        for (size_t i = 0; i < graph->declared_outputs.count; i++)
            visit(audit, graph->owner ? PLACE_BODY : PLACE_OUTPUT,
                  &graph->declared_outputs.items[i], graph->outputs[i].value);
        for (size_t i = 0; i < graph->hints.count; i++)
            visit(audit, PLACE_HINT, &graph->hints.items[i], graph->hints.items[i].value);
    }
}

void model_drop_stale_shapes(struct model *model)
{
    struct audit audit = {.input_dims.arena = model->scratch};
    list_input_dims(&audit, model->graph);
    visit_records(&audit, model, find_fault);
    visit_records(&audit, model, correct);
}
