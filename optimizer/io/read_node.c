/* Reads a NodeProto and its attributes. */
#include <inttypes.h>

#include "onnx.pb-c.h"
#include "optimizer/io/functions.h"
#include "optimizer/ir/edit.h"

static void copy_attr_value(struct arena *arena, const Onnx__AttributeProto *from, struct attr *to)
{
    to->type = (enum attr_type)from->type;
    if (to->type == ATTR_INT) {
        to->integer = from->i;
    } else if (to->type == ATTR_FLOAT) {
        to->real = from->f;
    } else if (to->type == ATTR_STRING) {
        to->count = from->s.len;
        to->text = arena_text(arena, from->s.data, to->count);
    } else if (to->type == ATTR_INTS) {
        to->count = from->n_ints;
        to->ints = arena_copy(arena, from->ints, to->count, sizeof *to->ints);
    } else if (to->type == ATTR_FLOATS) {
        to->count = from->n_floats;
        to->floats = arena_copy(arena, from->floats, to->count, sizeof *to->floats);
    }
}

static struct nested *read_nested(struct reader *reader, struct node *node,
                                  const struct field *field, unsigned depth)
{
    struct nested *nested = NEW(reader->model->arena, struct nested, 1);
    nested->field = field->number;
    if (field->number == ATTRIBUTE_TENSOR || field->number == ATTRIBUTE_TENSORS) {
        nested->tensor = read_tensor(reader, field->body, NULL);
    } else if (node) {
        nested->graph = graph_create(reader->model, node);
        read_graph(reader, nested->graph, field->body, depth + 1);
    }
    return nested;
}

static bool is_plain_value(uint32_t number)
{
    return number == ATTRIBUTE_TYPE || number == ATTRIBUTE_FLOAT || number == ATTRIBUTE_INT ||
           number == ATTRIBUTE_STRING || number == ATTRIBUTE_FLOATS || number == ATTRIBUTE_INTS;
}

struct attr *read_attr(struct reader *reader, struct node *node, struct range message,
                       unsigned depth)
{
    struct wire *wire = &reader->wire;
    struct attr *attr = NEW(reader->model->arena, struct attr, 1);
    struct nested **tail = &attr->nested;
    struct picked picked = {0};
    uint64_t start = message.at;
    const char *reference = "";
    attr->name = "";
    for (struct field field; wire_next(wire, &message, &field);) {
        uint32_t number = field_of_bytes(&field);
        bool is_single = number == ATTRIBUTE_TENSOR || number == ATTRIBUTE_GRAPH;
        if (is_single && attr->nested)
            trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                       "the attribute at byte %" PRIu64 " has more than one value", start);
        if (is_single || number == ATTRIBUTE_TENSORS || number == ATTRIBUTE_GRAPHS) {
            *tail = read_nested(reader, node, &field, depth);
            tail = &(*tail)->next;
            continue;
        }
        if (number == ATTRIBUTE_NAME)
            attr->name = wire_name(wire, &field);
        else if (number == ATTRIBUTE_REFERENCE && reader->call)
            reference = wire_name(wire, &field);
        else if (is_plain_value(field.number))
            wire_pick(wire, &picked, &field);
        wire_keep(wire, &attr->kept, &field);
    }
    if (*reference && attr->nested)
        trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                   "the attribute at byte %" PRIu64 " has more than one value", start);
    if (*reference)
        return function_argument(reader, attr->name, reference);
    if (!picked.too_large)
        copy_attr_value(reader->model->arena,
                        wire_decode(wire, &picked, &onnx__attribute_proto__descriptor, start),
                        attr);
    return attr;
}

static struct node *create_with_room(struct wire *wire, struct graph *graph, struct range message)
{
    size_t inputs = 0;
    size_t outputs = 0;
    for (struct field field; wire_next(wire, &message, &field);) {
        inputs += field_of_bytes(&field) == NODE_INPUT;
        outputs += field_of_bytes(&field) == NODE_OUTPUT;
    }
    return node_create(graph, inputs, outputs);
}

static struct value *read_output(struct wire *wire, struct node *node, const struct field *field)
{
    const char *name = wire_name(wire, field);
    if (!*name)
        return NULL;
    struct value *value = value_create(node->graph, name);
    value->producer = node;
    return value;
}

void read_node(struct reader *reader, struct graph *graph, struct range message, unsigned depth)
{
    struct wire *wire = &reader->wire;
    uint64_t limit = reader->request->limits.nodes;
    if (limit && ++reader->node_count > limit)
        trap_raise(reader->model->trap, STATUS_LIMIT,
                   "the model has more nodes than the limit of %" PRIu64, limit);
    struct node *node = create_with_room(wire, graph, message);
    struct attr **tail = &node->attrs;
    size_t inputs = 0;
    size_t outputs = 0;
    uint64_t start = message.at;
    for (struct field field; wire_next(wire, &message, &field);) {
        uint32_t number = field_of_bytes(&field);
        if (number == NODE_INPUT && inputs < node->input_count) {
            node->inputs[inputs++].unlinked_name = wire_name(wire, &field);
        } else if (number == NODE_OUTPUT && outputs < node->output_count) {
            node->outputs[outputs++] = read_output(wire, node, &field);
        } else if (number == NODE_NAME) {
            node->name = wire_name(wire, &field);
        } else if (number == NODE_TYPE) {
            node->type = wire_name(wire, &field);
        } else if (number == NODE_DOMAIN) {
            node->domain = wire_name(wire, &field);
        } else if (number == NODE_ATTRIBUTE) {
            *tail = read_attr(reader, node, field.body, depth);
            tail = *tail ? &(*tail)->next : tail;
        } else {
            node->is_sharded |= number == NODE_DEVICES;
            wire_keep(wire, &node->kept, &field);
        }
    }
    if (!node->type || !*node->type)
        trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                   "the node at byte %" PRIu64 " has no operator type", start);
    node_insert(node, NULL);
}
