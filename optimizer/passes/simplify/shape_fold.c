/* Replaces shape arithmetic by constants or by the fewest nodes, and an If by its only branch. */
#include "optimizer/ir/edit.h"
#include "optimizer/passes/simplify/folding.h"
#include "optimizer/rewrite/pass.h"

static bool has_pinned_values(const struct graph *graph)
{
    for (size_t i = 0; i < graph->initializers.count; i++)
        if (graph->initializers.items[i]->pinned)
            return true;
    return graph->annotated.count > 0;
}

static void take_result(struct builder *b, struct value *old, struct use *branch_output)
{
    struct value *result = branch_output->value;
    /* While it is the branch's output, it could not take over the name of the graph's. */
    if (value_is_output(old))
        use_set(branch_output, NULL);
    builder_replace(b, old, result);
}

static bool inline_branch(struct context *context, struct node *node)
{
    int64_t condition = 0;
    if (!dim_constant(value_integer(node_input(node, 0)), &condition))
        return false;
    struct graph *branch = node_graph(node, condition ? "then_branch" : "else_branch");
    if (!branch || branch->inputs.count || branch->declared_outputs.count != node->output_count ||
        has_pinned_values(branch))
        return false;
    graph_hoist(branch);
    struct builder b = builder_at(context, node);
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            take_result(&b, node->outputs[i], &branch->outputs[i]);
    builder_commit(&b);
    context->rewrites++;
    return true;
}

/* The value's elements as dims, if each is a constant or the dim of some earlier value. */
static bool as_sizes(const struct sizes *sizes, const struct value *value, struct shape *list)
{
    if (value->dtype != DTYPE_I64 || value->rank > 1 || !value->cells || !value_cells(value))
        return false;
    *list = shape_of_rank(value->cell_count);
    for (int i = 0; i < list->rank; i++)
        list->dims[i] = value->cells[i].integer;
    return sizes_can_build(sizes, list) && !value_is_evaluated(value);
}

static bool is_first_source(const struct sizes *sizes, const struct value *value)
{
    for (int axis = 0; axis < value->rank && !value->is_input; axis++) {
        const struct size_source *source = sizes_source(sizes, value_dim(value, axis));
        if (source && source->value == value)
            return true;
    }
    return value->is_input;
}

/* Whether `vector` is what sizes_build() would pick these dims from, however it was computed. */
static bool holds_source_shape(const struct sizes *sizes, const struct value *vector,
                               const struct shape *list)
{
    struct shape held;
    if (!as_sizes(sizes, vector, &held))
        return false;
    for (int i = 0; i < list->rank; i++) {
        const struct size_source *source = sizes_source(sizes, list->dims[i]);
        struct shape whole = value_shape(source ? source->value : NULL);
        if (shape_equal(&whole, &held))
            return true;
    }
    return false;
}

/* Whether the node has one of the forms that sizes_build() gives, or one that is as short. */
static bool is_direct(const struct sizes *sizes, const struct node *node, const struct shape *list)
{
    const struct value *input = node_input(node, 0);
    if (node->op == OP_CONCAT)
        return true;
    if (node->op == OP_SHAPE) {
        /* Asking an earlier value frees a later one to be fused away. */
        const struct size_source *source = sizes_source(sizes, list->dims[0]);
        return is_first_source(sizes, input) || !source || !sizes_are_one_run(source, list);
    }
    bool picks = node->op == OP_GATHER || node->op == OP_SLICE || node->op == OP_SQUEEZE;
    const struct node *shape = picks ? value_made_by(input, OP_SHAPE) : NULL;
    return (shape && is_first_source(sizes, node_input(shape, 0))) ||
           (picks && holds_source_shape(sizes, input, list));
}

static bool fold_sizes(struct context *context, struct sizes *sizes, struct node *node)
{
    struct value *value = node_output(node, 0);
    struct shape list;
    if (node->output_count != 1 || !value || op_has(node->op, TRAIT_MAY_VARY) ||
        node->op == OP_IDENTITY)
        return false;
    struct builder b = builder_at(context, node);
    struct value *simpler = sizes_same_as(sizes, value);
    if (!simpler && as_sizes(sizes, value, &list) && !is_direct(sizes, node, &list))
        simpler = value->rank ? sizes_build(&b, sizes, &list)
                              : sizes_build_scalar(&b, sizes, list.dims[0]);
    if (!simpler)
        return false;
    builder_rewrite(&b, value, simpler);
    return true;
}

static void fold_graph(struct context *context, struct graph *graph)
{
    struct model *model = context->model;
    struct arena_mark mark = arena_mark(model->scratch);
    struct sizes sizes;
    dims_enter(model->dims, graph, false);
    sizes_init(&sizes, graph);
    FOR_EACH_NODE (node, graph) {
        trap_poll(model->trap);
        if (node->dead || (node->op == OP_IF && inline_branch(context, node)))
            continue;
        struct value *first = node_output(node, 0);
        bool is_folded = (!inputs_are_constant(node) && fold_evaluated(context, node)) ||
                         fold_sizes(context, &sizes, node) || fold_layout(context, node) ||
                         fold_grid(context, &sizes, node);
        if (is_folded && first && !first->dead)
            sizes_offer(&sizes, first);
        for (size_t i = 0; i < node->output_count && !is_folded; i++)
            if (node->outputs[i])
                sizes_offer(&sizes, node->outputs[i]);
    }
    arena_rewind(model->scratch, mark);
}

static void run(struct context *context)
{
    FOR_EACH_GRAPH (graph, context->model)
        fold_graph(context, graph);
}

const struct pass shape_fold_pass = {
    .info.name = "shape_fold",
    .info.summary = "Shortens shape arithmetic, and removes idle layout nodes and decided Ifs.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_SIMPLIFY,
    .run = run,
};
