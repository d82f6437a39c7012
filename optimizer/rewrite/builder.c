#include "optimizer/rewrite/builder.h"

#include <string.h>

#include "optimizer/io/fields.h"
#include "optimizer/ir/edit.h"
#include "optimizer/ir/origins.h"

struct builder builder_at(struct context *context, struct node *before)
{
    return (struct builder){.context = context, .graph = before->graph, .before = before};
}

static void note_loose(struct builder *b, struct value *value)
{
    *LIST_PUSH(b->graph->model->arena, &b->loose) = value;
}

static bool is_fresh(const struct value *value)
{
    return !value->name && !value->uses && value->producer && value->producer->is_new;
}

void builder_replace(struct builder *b, struct value *old, struct value *with)
{
    bool can_swap = is_fresh(with) && with->graph == old->graph;
    if (!can_swap && value_can_replace(old, with)) {
        value_replace(old, with);
        note_loose(b, old);
        return;
    }
    /* The old value lives on, with its name and its facts, as the output of the new node. */
    with = can_swap ? with : BUILD(b, OP_IDENTITY, with);
    value_swap_producers(old, with);
    note_loose(b, with);
    note_loose(b, old);
}

void builder_commit(struct builder *b)
{
    for (size_t i = 0; i < b->loose.count; i++)
        if (!b->loose.items[i]->dead)
            value_release_into(b->loose.items[i], b->origins);
    b->loose.count = 0;
    b->origins = NULL;
}

void builder_rewrite(struct builder *b, struct value *old, struct value *with)
{
    builder_replace(b, old, with);
    builder_commit(b);
    b->context->rewrites++;
}

struct value *stage_output(struct builder *b, struct node *node, size_t index)
{
    if (index >= node->output_count) {
        struct value **outputs = NEW(b->graph->model->arena, struct value *, index + 1);
        for (size_t i = 0; i < node->output_count; i++)
            outputs[i] = node->outputs[i];
        node->outputs = outputs;
        node->output_count = index + 1;
    }
    struct value *value = value_create(node->graph, NULL);
    value->producer = node;
    node->outputs[index] = value;
    note_loose(b, value);
    return value;
}

/* The nodes that the commit removes join these. */
static struct origins *current_origins(struct builder *b)
{
    const struct node *origin = b->origin ? b->origin : b->before;
    if (!b->origins || b->last_origin != origin) {
        b->origins = NEW(b->graph->model->arena, struct origins, 1);
        b->last_origin = origin;
        if (origin)
            origins_add(b->origins, origin);
    }
    return b->origins;
}

static struct node *add_node(struct builder *b, struct graph *graph, enum op op, size_t inputs)
{
    struct node *node = node_create(graph, inputs, 1);
    node->op = op;
    node->type = op_type(op);
    node->domain = op_is_microsoft(op) ? MICROSOFT_DOMAIN : NULL;
    node->is_new = true;
    node->site = b->site;
    node->origins = current_origins(b);
    graph->model->has_had[op] = true;
    node_insert(node, graph == b->graph ? b->before : graph->first);
    stage_output(b, node, 0);
    return node;
}

struct node *stage_node(struct builder *b, enum op op, struct value *const *inputs, size_t count)
{
    while (count && !inputs[count - 1])
        count--;
    struct node *node = add_node(b, b->graph, op, count);
    for (size_t i = 0; i < count; i++)
        use_set(&node->inputs[i], inputs[i]);
    return node;
}

static struct attr *add_attr(struct node *node, const char *name, enum attr_type type)
{
    struct attr **link = &node->attrs;
    while (*link)
        link = &(*link)->next;
    *link = NEW(node->graph->model->arena, struct attr, 1);
    (*link)->name = name;
    (*link)->type = type;
    return *link;
}

void stage_int(struct node *node, const char *name, int64_t integer)
{
    add_attr(node, name, ATTR_INT)->integer = integer;
}

void stage_float(struct node *node, const char *name, float real)
{
    add_attr(node, name, ATTR_FLOAT)->real = real;
}

void stage_text(struct node *node, const char *name, const char *text)
{
    struct attr *attr = add_attr(node, name, ATTR_STRING);
    attr->text = text;
    attr->count = strlen(text);
}

void stage_ints(struct node *node, const char *name, const int64_t *ints, size_t count)
{
    struct attr *attr = add_attr(node, name, ATTR_INTS);
    attr->ints = arena_copy(node->graph->model->arena, ints, count, sizeof *ints);
    attr->count = count;
}

void stage_attrs_of(struct node *node, const struct node *from)
{
    for (const struct attr *attr = from->attrs; attr; attr = attr->next) {
        struct attr *copy = add_attr(node, attr->name, attr->type);
        *copy = *attr;
        copy->next = NULL;
    }
}

struct value *stage_finish(struct node *node)
{
    node_infer(node);
    return node->outputs[0];
}

struct value *build_tensor_in(struct builder *b, struct graph *home, struct tensor *tensor)
{
    struct model *model = home->model;
    struct value *value = NULL;
    /* Before IR version 4 an initializer had to be an input too, which would change the interface.
     */
    if (model->ir_version < 4) {
        struct node *node = add_node(b, home, OP_CONSTANT, 0);
        struct nested *nested = NEW(model->arena, struct nested, 1);
        *nested = (struct nested){.field = ATTRIBUTE_TENSOR, .tensor = tensor};
        add_attr(node, "value", ATTR_TENSOR)->nested = nested;
        value = node->outputs[0];
    } else {
        value = value_create(home, NULL);
        *LIST_PUSH(model->arena, &home->initializers) = value;
        note_loose(b, value);
    }
    value->tensor = tensor;
    value_refine_from_tensor(value);
    return value;
}

struct value *build_tensor(struct builder *b, struct tensor *tensor)
{
    return build_tensor_in(b, b->graph, tensor);
}
