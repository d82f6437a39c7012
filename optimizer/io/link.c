/* Turns the names of a model just read into pointers, and refuses a graph that makes no sense. */
#include "optimizer/io/functions.h"
#include "optimizer/ir/edit.h"
#include "optimizer/ir/order.h"

struct scope {
    struct table values;
    const struct scope *outer;
    struct table omitted; /* A function's inputs that its call leaves out. */
};

static struct value *look_up(const struct scope *scope, const char *name)
{
    struct value *value = NULL;
    for (; scope && !value; scope = scope->outer)
        value = table_get_text(&scope->values, name);
    return value;
}

static bool is_omitted(const struct scope *scope, const char *name)
{
    while (scope->outer)
        scope = scope->outer;
    return table_get_text(&scope->omitted, name) != NULL;
}

static void define(struct scope *scope, struct value *value)
{
    struct trap *trap = value->graph->model->trap;
    if (!*value->name)
        trap_raise(trap, STATUS_INVALID_MODEL, "an input or an initializer has no name");
    if (table_get_text(&scope->values, value->name))
        trap_raise(trap, STATUS_INVALID_MODEL, "value '%s' is defined twice", value->name);
    table_set_text(&scope->values, value->name, value);
}

static void define_values(struct graph *graph, struct scope *scope)
{
    for (size_t i = 0; i < graph->initializers.count; i++)
        define(scope, graph->initializers.items[i]);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct declaration *input = &graph->inputs.items[i];
        input->value = table_get_text(&scope->values, input->name);
        if (!input->value || input->value->is_input) {
            input->value = value_create(graph, input->name);
            define(scope, input->value);
        }
        input->value->is_input = true;
    }
    FOR_EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                define(scope, node->outputs[i]);
}

static void link_inputs(struct node *node, const struct scope *scope)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const char *name = node->inputs[i].unlinked_name;
        if (!name || !*name)
            continue;
        struct value *value = look_up(scope, name);
        if (!value && is_omitted(scope, name))
            continue;
        if (!value)
            trap_raise(node->graph->model->trap, STATUS_INVALID_MODEL,
                       "node '%s' reads the undefined value '%s'", node_label(node), name);
        use_set(&node->inputs[i], value);
        value->pinned |= node->is_sharded;
    }
    for (size_t i = 0; i < node->output_count && node->is_sharded; i++)
        if (node->outputs[i])
            node->outputs[i]->pinned = true;
}

static void link_declarations(struct graph *graph, const struct scope *scope)
{
    graph->outputs = NEW(graph->model->arena, struct use, graph->declared_outputs.count);
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        const char *name = graph->declared_outputs.items[i].name;
        struct value *value = look_up(scope, name);
        if (!value)
            trap_raise(graph->model->trap, STATUS_INVALID_MODEL,
                       "graph output '%s' is undefined: no node produces it", name);
        graph->outputs[i].graph = graph;
        use_set(&graph->outputs[i], value);
    }
    for (size_t i = 0; i < graph->hints.count; i++)
        graph->hints.items[i].value = look_up(scope, graph->hints.items[i].name);
    for (size_t i = 0; i < graph->annotated.count; i++) {
        struct value *value = look_up(scope, graph->annotated.items[i]);
        if (value)
            value->pinned = true;
    }
}

static struct tensor *constant_of(struct arena *arena, const struct attr *attr)
{
    if (!attr || attr->next)
        return NULL;
    int64_t count = (int64_t)attr->count;
    switch (attr->type) {
    case ATTR_TENSOR:
        return attr->nested ? attr->nested->tensor : NULL;
    case ATTR_FLOAT:
        return tensor_create(arena, DTYPE_F32, NULL, 0, blob_of_bytes(&attr->real, 4));
    case ATTR_INT:
        return tensor_create(arena, DTYPE_I64, NULL, 0, blob_of_bytes(&attr->integer, 8));
    case ATTR_FLOATS:
        return tensor_create(arena, DTYPE_F32, &count, 1,
                             blob_of_bytes(attr->floats, attr->count * 4));
    case ATTR_INTS:
        return tensor_create(arena, DTYPE_I64, &count, 1,
                             blob_of_bytes(attr->ints, attr->count * 8));
    default:
        return NULL;
    }
}

static bool fits(const struct node *node, enum op op)
{
    bool has_body = op_rows[op].family == FAMILY_CONTROL;
    if (!op_takes_inputs(op, node->input_count) || !node_output(node, 0) ||
        node->output_count > op_most_outputs(op))
        return false;
    for (size_t i = 0; i < op_required_inputs(op, node->input_count); i++)
        if (!node->inputs[i].value)
            return false;
    size_t count = 0;
    for (const struct attr *attr = node->attrs; attr; attr = attr->next) {
        bool is_understood = attr->type >= ATTR_FLOAT && attr->type <= ATTR_INTS;
        if (!is_understood || !op_takes_attribute(op, attr->name) || attr_is_odd_switch(attr) ||
            ++count > 32)
            return false;
    }
    struct subgraph_cursor cursor = {0};
    return has_body == (node_next_subgraph(node, &cursor) != NULL);
}

static void recognize(struct node *node)
{
    struct model *model = node->graph->model;
    enum op op = op_find(node->domain, node->type);
    if (model->redefined[op] || model->opset < OLDEST_KNOWN_OPSET || node->is_sharded ||
        !fits(node, op))
        return;
    if (op == OP_CONSTANT) {
        node->outputs[0]->tensor = constant_of(model->arena, node->attrs);
        if (!node->outputs[0]->tensor)
            return;
    }
    node->op = op;
    model->has_had[op] = true;
}

static void sort_nodes(struct graph *graph)
{
    if (graph_is_sorted(graph))
        return;
    graph->file_order = NEW(graph->model->arena, struct node *, graph->last->position + 2);
    FOR_EACH_NODE (node, graph)
        graph->file_order[node->position] = node;
    const struct node *cyclic = graph_sort(graph);
    if (cyclic)
        trap_raise(graph->model->trap, STATUS_INVALID_MODEL,
                   "the graph has a cycle: node '%s' depends on its own output",
                   node_label(cyclic));
}

static void link_graph(struct graph *graph, const struct scope *outer);

static void link_nodes(struct graph *graph, struct scope *scope)
{
    define_values(graph, scope);
    FOR_EACH_NODE (node, graph) {
        trap_poll(graph->model->trap);
        link_inputs(node, scope);
        recognize(node);
        struct subgraph_cursor cursor = {0};
        for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
            link_graph(body, scope);
    }
}

static void link_graph(struct graph *graph, const struct scope *outer)
{
    struct model *model = graph->model;
    struct arena_mark mark = arena_mark(model->scratch);
    struct scope scope = {.values.arena = model->scratch, .outer = outer};
    link_nodes(graph, &scope);
    link_declarations(graph, &scope);
    arena_rewind(model->scratch, mark);
    sort_nodes(graph);
}

void model_link(struct model *model)
{
    link_graph(model->graph, NULL);
}

void function_link(const struct function *function, struct graph *body, struct value **results)
{
    struct model *model = body->model;
    struct node *call = body->owner;
    struct arena_mark mark = arena_mark(model->scratch);
    struct scope scope = {.values.arena = model->scratch, .omitted.arena = model->scratch};
    for (size_t i = 0; i < function->inputs.count; i++) {
        struct value *given = node_input(call, i);
        table_set_text(given ? &scope.values : &scope.omitted, function->inputs.items[i],
                       given ? (void *)given : call);
    }
    link_nodes(body, &scope);
    for (size_t i = 0; i < call->output_count; i++) {
        results[i] = look_up(&scope, function->outputs.items[i]);
        if (!results[i] && call->outputs[i])
            trap_raise(model->trap, STATUS_INVALID_MODEL,
                       "output '%s' of function '%s' is undefined", function->outputs.items[i],
                       function->name);
    }
    arena_rewind(model->scratch, mark);
    sort_nodes(body);
}
