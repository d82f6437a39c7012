#include "optimizer/shape/families.h"

/* An equality learned late can decide a comparison made early, and that can teach another. */
#define MAX_SWEEPS 4

void refine_output(const struct node *node, size_t index, struct shape shape)
{
    const struct value *first = node_input(node, 0);
    value_refine(node_output(node, index), first ? first->dtype : DTYPE_UNKNOWN, shape);
}

struct shape input_shape(const struct node *node, size_t index)
{
    return value_shape(node_input(node, index));
}

/* A few integers of unknown origin may be a shape or a length, so each gets a symbol. */
static void name_integers(struct value *value)
{
    if (!value || value->cells || value->rank > 1 || value_tensor(value) ||
        (value->dtype != DTYPE_I64 && value->dtype != DTYPE_I32))
        return;
    union cell cells[MAX_RANK];
    for (size_t i = 0; i < MAX_RANK; i++)
        cells[i].integer = dim_unknown();
    if (value_count(value) <= MAX_RANK)
        value_refine_cells(value, cells);
}

void raise_missing_rule(const struct node *node, const char *place)
{
    trap_raise(node->graph->model->trap, STATUS_INTERNAL,
               "a fault in onnxfuse: %s has no rule in %s", op_type(node->op), place);
}

static bool infer_by_family(const struct node *node, enum family family)
{
    switch (family) {
    case FAMILY_OPAQUE:
        infer_bodies(node);
        return true;
    case FAMILY_CONSTANT:
        value_refine_from_tensor(node->outputs[0]);
        return true;
    case FAMILY_SAME:
        return infer_same(node);
    case FAMILY_BROADCAST:
        return infer_broadcast(node);
    case FAMILY_TEST:
        return infer_test(node);
    case FAMILY_REDUCTION:
        return infer_reduction(node);
    case FAMILY_RETYPED:
        return infer_retyped(node);
    case FAMILY_LAYOUT:
        return infer_layout(node);
    case FAMILY_INDEXING:
        return infer_indexing(node);
    case FAMILY_CONTRACTION:
        return infer_contraction(node);
    case FAMILY_SPATIAL:
        return infer_spatial(node);
    case FAMILY_SIGNAL:
        return infer_signal(node);
    case FAMILY_FUSED:
        return infer_fused(node);
    case FAMILY_CONTROL:
        return infer_control(node);
    }
    return false;
}

void node_infer(const struct node *node)
{
    enum family family = op_rows[node->op].family;
    if (!infer_by_family(node, family))
        raise_missing_rule(node, "its family of shapes");
    if (family == FAMILY_CONSTANT)
        return;
    if (family != FAMILY_OPAQUE && family != FAMILY_CONTROL)
        node_evaluate(node);
    for (size_t i = 0; i < node->output_count; i++)
        name_integers(node->outputs[i]);
}

/* A runtime may skip a node that no output depends on, so such a node proves nothing. */
static void mark_needed(struct graph *graph)
{
    for (struct node *node = graph->last; node; node = node->previous) {
        node->needed = false;
        for (size_t i = 0; i < node->output_count; i++) {
            const struct use *use = node->outputs[i] ? node->outputs[i]->uses : NULL;
            for (; use && !node->needed; use = use->next) {
                const struct node *reader = use_node_in(use, graph);
                node->needed = !reader || reader->needed;
            }
        }
    }
}

void graph_infer(struct graph *graph)
{
    struct model *model = graph->model;
    dims_enter(model->dims, graph, false);
    for (size_t i = 0; i < graph->inputs.count; i++)
        name_integers(graph->inputs.items[i].value);
    mark_needed(graph);
    FOR_EACH_NODE (node, graph) {
        trap_poll(model->trap);
        dims_enter(model->dims, graph, node->needed);
        node_infer(node);
    }
    dims_enter(model->dims, graph, false);
}

static void take_type(struct value *value, const struct declaration *declaration)
{
    if (value && value->dtype == DTYPE_UNKNOWN)
        value->dtype = declaration->dtype;
}

/* A runtime refuses a model whose recorded types are wrong, but it tolerates wrong shapes. */
static void take_recorded_facts(struct graph *graph)
{
    for (size_t i = 0; i < graph->initializers.count; i++) {
        struct value *value = graph->initializers.items[i];
        if (!value->is_input || value_tensor(value))
            value_refine_from_tensor(value);
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        take_type(graph->inputs.items[i].value, &graph->inputs.items[i]);
    for (size_t i = 0; i < graph->hints.count; i++)
        take_type(graph->hints.items[i].value, &graph->hints.items[i]);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        take_type(graph->outputs[i].value, &graph->declared_outputs.items[i]);
}

/* A fused one, or the parts of one: a Softmax, and a product with something but a weight. */
static bool may_have_attention(struct model *model)
{
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph) {
            const struct value *factor = node_input(node, 1);
            if (op_has(node->op, TRAIT_ATTENDS) ||
                (model->has_had[OP_SOFTMAX] && op_has(node->op, TRAIT_PRODUCT) && factor &&
                 !value_tensor(factor)))
                return true;
        }
    }
    return false;
}

void model_infer(struct model *model)
{
    if (!model->dims) {
        model->dims = dims_create(model->arena);
        dims_enter(model->dims, model->graph, false);
        FOR_EACH_GRAPH (graph, model)
            take_recorded_facts(graph);
        model_declare_inputs(model);
    }
    if (may_have_attention(model))
        dims_trust_names(model->dims);
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        uint64_t lessons = dims_lessons(model->dims);
        graph_infer(model->graph);
        if (dims_lessons(model->dims) == lessons)
            break;
    }
}
