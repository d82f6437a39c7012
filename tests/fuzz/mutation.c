#include "tests/fuzz/mutation.h"

#include <string.h>

size_t below(struct mutation *m, size_t count)
{
    m->random = m->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return count ? (m->random >> 33) % count : 0;
}

bool one_in(struct mutation *m, size_t count)
{
    return below(m, count) == 0;
}

void *with_gap(struct mutation *m, const void *items, size_t count, size_t at, size_t size)
{
    char *grown = arena_alloc(m->arena, count + 1, size);
    if (count) {
        memcpy(grown, items, at * size);
        memcpy(grown + (at + 1) * size, (const char *)items + at * size, (count - at) * size);
    }
    return grown;
}

void drop_any(struct mutation *m, void *items, size_t *count, size_t size)
{
    if (!*count)
        return;
    size_t at = below(m, (*count)--);
    memmove((char *)items + at * size, (char *)items + (at + 1) * size, (*count - at) * size);
}

void *new_message(struct mutation *m, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_alloc(m->arena, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

text text_of(const char *string)
{
    return (text){strlen(string), (uint8_t *)string};
}

text new_name(struct mutation *m)
{
    return text_of(arena_printf(m->arena, "m%zx", below(m, 1 << 16)));
}

static void gather_declarations(struct mutation *m, Onnx__ValueInfoProto **items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *LIST_PUSH(m->arena, &m->declarations) = items[i];
}

static void gather_graph(struct mutation *m, Onnx__GraphProto *graph, bool in_function)
{
    gather_declarations(m, graph->input, graph->n_input);
    gather_declarations(m, graph->output, graph->n_output);
    gather_declarations(m, graph->value_info, graph->n_value_info);
    for (size_t i = 0; i < graph->n_initializer; i++)
        *LIST_PUSH(m->arena, &m->tensors) = graph->initializer[i];
    for (size_t i = 0; i < graph->n_node; i++) {
        *LIST_PUSH(m->arena, &m->sites) = (struct site){graph, i, in_function};
        for (size_t k = 0; k < graph->node[i]->n_attribute; k++) {
            Onnx__AttributeProto *attribute = graph->node[i]->attribute[k];
            *LIST_PUSH(m->arena, &m->attributes) = attribute;
            if (attribute->t)
                *LIST_PUSH(m->arena, &m->tensors) = attribute->t;
            if (attribute->g)
                gather_graph(m, attribute->g, false);
        }
    }
}

static void gather(struct mutation *m)
{
    m->sites.count = m->tensors.count = m->declarations.count = m->attributes.count = 0;
    gather_graph(m, m->model->graph, false);
    for (size_t i = 0; i < m->model->n_functions; i++) {
        Onnx__GraphProto *body = new_message(m, &onnx__graph_proto__descriptor);
        body->node = m->model->functions[i]->node;
        body->n_node = m->model->functions[i]->n_node;
        gather_graph(m, body, true);
    }
}

static void change_version(struct mutation *m)
{
    Onnx__ModelProto *model = m->model;
    if (model->n_opset_import && !one_in(m, 4))
        model->opset_import[below(m, model->n_opset_import)]->version = (int64_t)below(m, 28);
    else
        model->ir_version = 3 + (int64_t)below(m, 12);
}

static void change_once(struct mutation *m, uint8_t *head)
{
    gather(m);
    size_t lot = below(m, 22);
    if (one_in(m, 20))
        head[below(m, sizeof(struct head))] = (uint8_t)below(m, UINT8_MAX + 1);
    else if (lot < 2 || one_in(m, 10))
        change_option(m);
    else if (lot < 3)
        change_version(m);
    else if (lot < 6 && m->tensors.count)
        change_tensor(m);
    else if (lot < 9 && m->declarations.count)
        change_declaration(m);
    else if (lot < 12 && m->attributes.count)
        change_attribute(m);
    else if (lot < 14 && m->sites.count)
        change_scope(m);
    else if (m->sites.count)
        change_node(m);
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, 1, size);
}

static void leave(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

size_t model_start(const uint8_t *data, size_t size)
{
    size_t head = sizeof(struct head);
    const uint8_t *line_end = size > head ? memchr(data + head, '\n', size - head) : NULL;
    return line_end ? (size_t)(line_end + 1 - data) : 0;
}

static size_t mutate_model(struct mutation *m, uint8_t *data, size_t size, size_t max_size)
{
    ProtobufCAllocator allocator = {allocate, leave, m->arena};
    size_t head = sizeof(struct head), start = model_start(data, size);
    m->options = json_loadb((char *)data + head, start - head, 0, NULL);
    m->model = onnx__model_proto__unpack(&allocator, size - start, data + start);
    if (!m->options || !m->model || !m->model->graph)
        return 0;
    do
        change_once(m, data);
    while (one_in(m, 3));
    start = head + json_dumpb(m->options, NULL, 0, JSON_COMPACT) + 1;
    if (start + onnx__model_proto__get_packed_size(m->model) > max_size)
        return 0;
    json_dumpb(m->options, (char *)data + head, start - head, JSON_COMPACT);
    data[start - 1] = '\n';
    return start + onnx__model_proto__pack(m->model, data + start);
}

size_t mutate_input(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct budget budget = {.limit_bytes = SIZE_MAX};
    struct arena arena;
    arena_init(&arena, NULL, &budget);
    struct mutation m = {.arena = &arena, .random = seed};
    size = !model_start(data, size) || one_in(&m, 12) ? 0 : mutate_model(&m, data, size, max_size);
    json_decref(m.options);
    arena_fini(&arena);
    return size;
}
