#include "optimizer/passes/simplify/repeats.h"

#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/ir/edit.h"

#define MAX_CONSTANT_BYTES 256

/* Bytes that are equal exactly when two nodes, or two constants, are. */
struct key {
    bool is_unusable;
    size_t size;
    uint8_t bytes[1024];
};

static void add_bytes(struct key *key, const void *bytes, size_t size)
{
    key->is_unusable |= size > sizeof key->bytes - key->size;
    if (key->is_unusable || !size)
        return;
    memcpy(key->bytes + key->size, bytes, size);
    key->size += size;
}

static void add_number(struct key *key, uint64_t number)
{
    uint32_t narrow = (uint32_t)number;
    key->is_unusable |= narrow != number;
    add_bytes(key, &narrow, sizeof narrow);
}

static void add_tensor(struct key *key, struct model *model, struct tensor *tensor)
{
    uint8_t bytes[MAX_CONSTANT_BYTES];
    key->is_unusable |= !tensor || tensor->data.size > sizeof bytes || !tensor_open(model, tensor);
    if (key->is_unusable || !tensor)
        return;
    blob_load(model->trap, &tensor->data, 0, bytes, tensor->data.size);
    add_number(key, tensor->dtype);
    add_number(key, tensor->rank);
    add_bytes(key, tensor->dims, tensor->rank * sizeof *tensor->dims);
    add_bytes(key, bytes, tensor->data.size);
}

static void add_attr(struct key *key, struct model *model, const struct attr *attr)
{
    add_bytes(key, attr->name, strlen(attr->name) + 1);
    add_number(key, attr->type);
    add_number(key, attr->count);
    if (attr->type == ATTR_INT)
        add_bytes(key, &attr->integer, sizeof attr->integer);
    else if (attr->type == ATTR_FLOAT)
        add_bytes(key, &attr->real, sizeof attr->real);
    else if (attr->type == ATTR_STRING)
        add_bytes(key, attr->text, attr->count);
    else if (attr->type == ATTR_INTS)
        add_bytes(key, attr->ints, attr->count * sizeof *attr->ints);
    else if (attr->type == ATTR_FLOATS)
        add_bytes(key, attr->floats, attr->count * sizeof *attr->floats);
    else
        add_tensor(key, model, attr->nested ? attr->nested->tensor : NULL);
}

static void add_node(struct key *key, const struct node *node)
{
    bool commutes = op_has(node->op, TRAIT_COMMUTES);
    bool swapped = commutes && node_input(node, 0)->id > node_input(node, 1)->id;
    add_number(key, node->op);
    add_number(key, node->input_count);
    add_number(key, node->output_count);
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, swapped ? 1 - i : i);
        add_number(key, input ? input->id + 1 : 0);
    }
    for (size_t i = 0; i < node->output_count; i++)
        add_number(key, node->outputs[i] != NULL);
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        add_attr(key, node->graph->model, attr);
}

/* What was first seen under the key. That is `item` itself if nothing was. */
static void *first_with(struct table *seen, const struct key *key, void *item)
{
    if (key->is_unusable)
        return item;
    void *first = table_get(seen, key->bytes, key->size);
    if (!first)
        table_set(seen, arena_copy(seen->arena, key->bytes, key->size, 1), key->size, item);
    return first ? first : item;
}

static void merge_constant(struct context *context, struct table *seen, struct value *value)
{
    if (value->dead || !value->uses || !value_tensor(value))
        return;
    struct key key;
    key.is_unusable = false;
    key.size = 0;
    add_number(&key, OP_CONSTANT);
    add_tensor(&key, context->model, value->tensor);
    struct value *first = first_with(seen, &key, value);
    if (first == value || value->pinned || value_is_output(value))
        return;
    value_replace(value, first);
    value_release(value);
    context->rewrites++;
}

static void merge_node(struct context *context, struct table *seen, struct node *node)
{
    /* A runtime pairs each Q and DQ with one neighbour, so each must stay where it is. */
    if (op_has(node->op, TRAIT_MAY_VARY | TRAIT_QUANTIZES))
        return;
    struct key key;
    key.is_unusable = false;
    key.size = 0;
    add_node(&key, node);
    const struct node *first = first_with(seen, &key, node);
    if (first == node || first->dead)
        return;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !value_can_replace(node->outputs[i], first->outputs[i]))
            return;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            value_replace(node->outputs[i], first->outputs[i]);
    node_remove(node);
    context->rewrites++;
}

void merge_repeats(struct context *context, struct graph *graph)
{
    struct model *model = context->model;
    struct arena_mark mark = arena_mark(model->scratch);
    struct table seen = {.arena = model->scratch};
    for (size_t i = 0; i < graph->initializers.count; i++)
        merge_constant(context, &seen, graph->initializers.items[i]);
    FOR_EACH_NODE (node, graph) {
        trap_poll(model->trap);
        if (node->op == OP_CONSTANT)
            merge_constant(context, &seen, node->outputs[0]);
        else if (!node->dead)
            merge_node(context, &seen, node);
    }
    arena_rewind(model->scratch, mark);
}

void merge_new_repeats(struct context *context)
{
    size_t rewrites = context->rewrites;
    if (context->options->passes & PASS_BIT(pass_index("cleanup")))
        FOR_EACH_GRAPH (graph, context->model)
            merge_repeats(context, graph);
    context->rewrites = rewrites;
}
