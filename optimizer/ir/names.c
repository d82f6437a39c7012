#include "optimizer/ir/names.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/ir/origins.h"

/* Each node of a rewrite repeats it, and the reader bounds a name. */
#define LONGEST_SCOPE 1024

struct scope {
    struct table values;
    const struct scope *outer;
};

struct namer {
    struct model *model;
    struct table taken; /* Every name in the model. It is filled on first need. */
    bool taken_is_filled;
    struct table node_names; /* Of all graphs. Each leads to the last suffix that it was given. */
};

static void take(struct namer *namer, const char *name)
{
    /* Only a name of our own form can clash with a fresh one. */
    if (name && name[0] == 'f' && name[1] == 'u')
        table_set_text(&namer->taken, name, namer);
}

static void take_names_of(struct namer *namer, const struct graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        take(namer, graph->inputs.items[i].name);
    for (size_t i = 0; i < graph->hints.count; i++)
        take(namer, graph->hints.items[i].name);
    for (size_t i = 0; i < graph->initializers.count; i++)
        take(namer, graph->initializers.items[i]->name);
    FOR_EACH_NODE (node, graph) {
        take(namer, node->name);
        for (size_t i = 0; i < node->output_count; i++)
            take(namer, node->outputs[i] ? node->outputs[i]->name : NULL);
    }
}

static const char *fresh_name(struct namer *namer, const char *kind)
{
    struct model *model = namer->model;
    if (!namer->taken_is_filled)
        FOR_EACH_GRAPH (graph, model)
            take_names_of(namer, graph);
    namer->taken_is_filled = true;
    const char *name = NULL;
    do
        name = arena_printf(model->arena, "fused/%s_%" PRIu32, kind, model->fresh_names++);
    while (table_get_text(&namer->taken, name));
    return name;
}

static void settle_value(struct namer *namer, struct scope *scope, struct value *value)
{
    if (!value || value->dead)
        return;
    const struct value *holder = NULL;
    for (const struct scope *at = scope; value->name && at && !holder; at = at->outer)
        holder = table_get_text(&at->values, value->name);
    if (holder == value)
        return;
    if (!value->name || holder)
        value->name = fresh_name(namer, value->producer ? "value" : "constant");
    table_set_text(&scope->values, value->name, value);
}

static void take_node_name(struct namer *namer, const char *name)
{
    table_set_text(&namer->node_names, name, NEW(namer->model->scratch, uint64_t, 1));
}

/* A name's scope goes up to its last slash. */
static int scope_length(const char *name)
{
    const char *slash = name ? strrchr(name, '/') : NULL;
    return slash && slash - name < LONGEST_SCOPE ? (int)(slash - name) + 1 : 0;
}

const char *node_scoped_name(struct arena *arena, const struct node *node)
{
    const struct node *origin =
        node->origins && node->origins->count ? node->origins->nodes[0] : node;
    int length = scope_length(origin->name);
    return length ? arena_printf(arena, "%.*s%.200s", length, origin->name, node->type) : NULL;
}

static const char *new_node_name(struct namer *namer, const struct node *node)
{
    struct arena *arena = namer->model->arena;
    const char *stem = node_scoped_name(arena, node);
    if (!stem)
        stem = fresh_name(namer, node->type);
    uint64_t *suffix = table_get_text(&namer->node_names, stem);
    const char *name = stem;
    while (suffix && table_get_text(&namer->node_names, name))
        name = arena_printf(arena, "%s_%" PRIu64, stem, ++*suffix);
    take_node_name(namer, name);
    return name;
}

/* ONNX Runtime 1.20 names a Split after the first of these that it joins, and refuses a twin. */
static bool needs_name(const struct node *node)
{
    return node->op == OP_GATHER || node->op == OP_SLICE;
}

static void settle_node_names(struct namer *namer, struct graph *graph)
{
    struct table nodes = {.arena = namer->model->scratch};
    FOR_EACH_NODE (node, graph) {
        bool is_named = node->name && *node->name;
        if (node->is_new ||
            (is_named ? table_get_text(&nodes, node->name) != NULL : needs_name(node)))
            node->name = new_node_name(namer, node);
        else if (is_named)
            table_set_text(&nodes, node->name, node);
    }
}

static void settle_graph(struct namer *namer, struct graph *graph, const struct scope *outer)
{
    struct scope scope = {{.arena = namer->model->scratch}, outer};
    for (size_t i = 0; i < graph->inputs.count; i++)
        settle_value(namer, &scope, graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        if (graph->outputs[i].value->graph == graph)
            settle_value(namer, &scope, graph->outputs[i].value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        settle_value(namer, &scope, graph->initializers.items[i]);
    FOR_EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            settle_value(namer, &scope, node->outputs[i]);
    settle_node_names(namer, graph);

    FOR_EACH_NODE (node, graph) {
        struct subgraph_cursor cursor = {0};
        for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
            settle_graph(namer, body, &scope);
    }
}

void model_settle_names(struct model *model)
{
    struct arena_mark mark = arena_mark(model->scratch);
    struct namer namer = {.model = model,
                          .taken = {.arena = model->scratch},
                          .node_names = {.arena = model->scratch}};
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph)
            if (node->name)
                take_node_name(&namer, node->name);
    settle_graph(&namer, model->graph, NULL);
    arena_rewind(model->scratch, mark);
}
