#include "optimizer/ir/graph.h"

#include <string.h>

struct graph *graph_create(struct model *model, struct node *owner)
{
    struct graph *graph = NEW(model->arena, struct graph, 1);
    graph->model = model;
    graph->owner = owner;
    *(model->graph ? &model->last_graph->next : &model->graph) = graph;
    model->last_graph = graph;
    return graph;
}

struct graph *graph_next(struct graph *graph)
{
    /* Unlinks the dead, so that no later walk pays for them. The last stays, to be appended to. */
    while (graph->next && graph->next->dead && graph->next->next)
        graph->next = graph->next->next;
    return graph->next && !graph->next->dead ? graph->next : NULL;
}

struct graph *graph_parent(const struct graph *graph)
{
    return graph->owner ? graph->owner->graph : NULL;
}

bool graph_encloses(const struct graph *outer, const struct graph *inner)
{
    while (inner && inner != outer)
        inner = graph_parent(inner);
    return inner != NULL;
}

struct value *value_create(struct graph *graph, const char *name)
{
    struct value *value = slab_take(&graph->model->values, graph->model->arena, sizeof *value);
    value->name = name;
    value->graph = graph;
    value->id = graph->model->value_ids++;
    value->rank = RANK_UNKNOWN;
    return value;
}

struct tensor *value_tensor(const struct value *value)
{
    if (!value || !value->tensor || value->tensor->sparse)
        return NULL;
    if (value->producer)
        return value->tensor;
    /* IR version 3 had to list every initializer as an input, so that means nothing there. */
    const struct model *model = value->graph->model;
    bool replaceable = value->is_input && (model->ir_version >= 4 || value->graph->owner);
    return replaceable ? NULL : value->tensor;
}

struct node *value_made_by(const struct value *value, enum op op)
{
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

struct node *value_only_reader(const struct value *value)
{
    if (!value->uses || value->pinned)
        return NULL;
    FOR_EACH_USE (use, value)
        if (use->node != value->uses->node)
            return NULL;
    return value->uses->node;
}

bool value_is_output(const struct value *value)
{
    FOR_EACH_USE (use, value)
        if (!use->node)
            return true;
    return false;
}

struct graph *use_graph(const struct use *use)
{
    return use->node ? use->node->graph : use->graph;
}

struct node *use_node_in(const struct use *use, const struct graph *graph)
{
    struct node *node = use->node;
    for (struct graph *at = use_graph(use); at && at != graph; at = graph_parent(at))
        node = at->owner;
    return node;
}

struct node *node_create(struct graph *graph, size_t input_count, size_t output_count)
{
    struct arena *arena = graph->model->arena;
    struct node *node = slab_take(&graph->model->nodes, arena, sizeof *node);
    node->graph = graph;
    node->inputs = NEW(arena, struct use, input_count);
    node->outputs = NEW(arena, struct value *, output_count);
    node->input_count = input_count;
    node->output_count = output_count;
    for (size_t i = 0; i < input_count; i++)
        node->inputs[i].node = node;
    return node;
}

struct value *node_input(const struct node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index].value : NULL;
}

struct value *node_output(const struct node *node, size_t index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

struct value *node_other_input(const struct node *node, const struct value *value)
{
    return node_input(node, node_input(node, 0) == value);
}

const char *node_label(const struct node *node)
{
    if (node->name && *node->name)
        return node->name;
    const struct value *first = node_output(node, 0);
    return first && first->name ? first->name : node->type;
}

const struct attr *node_attr(const struct node *node, const char *name, enum attr_type type)
{
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->type == type && !strcmp(attr->name, name))
            return attr;
    return NULL;
}

int64_t node_int(const struct node *node, const char *name, int64_t fallback)
{
    const struct attr *attr = node_attr(node, name, ATTR_INT);
    return attr ? attr->integer : fallback;
}

bool attr_is_odd_switch(const struct attr *attr)
{
    return attr->type == ATTR_INT && attr->integer != 0 && attr->integer != 1 &&
           words_have(
               "activation allowzero ceil_mode channels_last do_rotary interleaved is_causal "
               "keepdims noop_with_empty_axes rotary_interleaved unidirectional",
               attr->name);
}

float node_float(const struct node *node, const char *name, float fallback)
{
    const struct attr *attr = node_attr(node, name, ATTR_FLOAT);
    return attr ? attr->real : fallback;
}

const char *node_text(const struct node *node, const char *name, const char *fallback)
{
    const struct attr *attr = node_attr(node, name, ATTR_STRING);
    return attr ? attr->text : fallback;
}

struct graph *node_graph(const struct node *node, const char *name)
{
    const struct attr *attr = node_attr(node, name, ATTR_GRAPH);
    return attr && attr->nested ? attr->nested->graph : NULL;
}

struct graph *node_next_subgraph(const struct node *node, struct subgraph_cursor *cursor)
{
    do {
        cursor->nested = cursor->nested ? cursor->nested->next : NULL;
        while (!cursor->nested) {
            cursor->attr = cursor->attr ? cursor->attr->next : node->attrs;
            if (!cursor->attr)
                return NULL;
            cursor->nested = cursor->attr->nested;
        }
    } while (!cursor->nested->graph);
    return cursor->nested->graph;
}
