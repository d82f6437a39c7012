/*
 * A message's length comes before it, so the model is walked twice: once to measure every nested
 * message, and once to emit it.
 */
#include "optimizer/io/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "optimizer/io/external.h"

/* A kept stretch up to this size is copied now, since a read of its own would cost more. */
#define INLINE_BYTES 512

/* A runtime maps weights into memory only from a page's start. Windows has the larger pages. */
#define PAGE_BYTES 4096
#define LARGE_PAGE_BYTES 65536
#define LARGE_WEIGHT_BYTES (1 << 20)

struct writer {
    struct model *model;
    const char *data_name; /* NULL while the weights stay in the model. */
    struct plan *data;
    uint64_t data_size;
    struct plan *plan; /* NULL while measuring. */
    struct wire wire;
    uint64_t size;
    LIST(uint64_t) lengths; /* Of the nested messages, in the order in which they open. */
    size_t opened;
    bool uses_microsoft;
};

struct opening {
    size_t index;
    uint64_t start;
};

static void put_bytes(struct writer *w, const void *bytes, size_t size)
{
    if (w->plan && size)
        memcpy(plan_add_bytes(w->plan, size), bytes, size);
    w->size += size;
}

static void put_varint(struct writer *w, uint64_t number)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    put_bytes(w, bytes, size);
}

static void put_tag(struct writer *w, uint32_t field, enum wire_type type)
{
    put_varint(w, (uint64_t)field << 3 | type);
}

static void put_integer(struct writer *w, uint32_t field, int64_t number)
{
    put_tag(w, field, WIRE_VARINT);
    put_varint(w, (uint64_t)number);
}

static void put_float(struct writer *w, uint32_t field, float number)
{
    put_tag(w, field, WIRE_FIXED32);
    put_bytes(w, &number, sizeof number);
}

static void put_text(struct writer *w, uint32_t field, const char *text)
{
    if (!text)
        return;
    size_t size = strlen(text);
    put_tag(w, field, WIRE_BYTES);
    put_varint(w, size);
    put_bytes(w, text, size);
}

static void put_blob(struct writer *w, struct blob blob)
{
    if (blob.bytes && blob.size <= INLINE_BYTES) {
        put_bytes(w, blob.bytes + blob.offset, blob.size);
        return;
    }
    if (w->plan && blob_is_file(&blob) && blob.fd == w->model->fd && blob.size <= INLINE_BYTES)
        wire_copy(&w->wire, blob.offset, plan_add_bytes(w->plan, blob.size), blob.size);
    else if (w->plan)
        plan_add_blob(w->plan, blob);
    w->size += blob.size;
}

static void put_kept(struct writer *w, const struct kept *kept)
{
    for (const struct extent *extent = kept->first; extent; extent = extent->next)
        put_blob(w, blob_of_file(w->model->fd, extent->offset, extent->size));
}

static struct opening open_message(struct writer *w, uint32_t field)
{
    put_tag(w, field, WIRE_BYTES);
    if (w->plan)
        put_varint(w, w->lengths.items[w->opened]);
    else
        *LIST_PUSH(w->model->scratch, &w->lengths) = 0;
    return (struct opening){w->opened++, w->size};
}

static void close_message(struct writer *w, struct opening opening)
{
    if (w->plan)
        return;
    w->lengths.items[opening.index] = w->size - opening.start;
    put_varint(w, w->size - opening.start);
}

static void put_entry(struct writer *w, const char *key, const char *value)
{
    struct opening opening = open_message(w, TENSOR_EXTERNAL);
    put_text(w, ENTRY_KEY, key);
    put_text(w, ENTRY_VALUE, value);
    close_message(w, opening);
}

static void put_number_entry(struct writer *w, const char *key, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    put_entry(w, key, text);
}

static void put_in_data_file(struct writer *w, struct blob data)
{
    static const uint8_t zeros[LARGE_PAGE_BYTES];
    uint64_t page = data.size < LARGE_WEIGHT_BYTES ? PAGE_BYTES : LARGE_PAGE_BYTES;
    uint64_t gap = (page - w->data_size % page) % page;
    if (w->plan) {
        plan_add_blob(w->data, blob_of_bytes(zeros, gap));
        plan_add_blob(w->data, data);
    }
    put_entry(w, "location", w->data_name);
    put_number_entry(w, "offset", w->data_size + gap);
    put_number_entry(w, "length", data.size);
    put_integer(w, TENSOR_LOCATION, ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL);
    w->data_size += gap + data.size;
}

static void put_elements(struct writer *w, const struct tensor *tensor)
{
    bool has_bytes = tensor->storage == STORAGE_RAW || !tensor->data_is_kept;
    if (w->data_name && has_bytes && tensor->data.size >= WEIGHT_BYTES) {
        put_in_data_file(w, tensor->data);
    } else if (tensor->data_is_kept) {
        put_kept(w, &tensor->payload);
    } else if (!tensor->sparse) {
        put_tag(w, TENSOR_RAW, WIRE_BYTES);
        put_varint(w, tensor->data.size);
        put_blob(w, tensor->data);
    }
}

static void put_tensor(struct writer *w, uint32_t field, const struct tensor *tensor,
                       const char *name)
{
    struct opening opening = open_message(w, field);
    if (!tensor->kept.first) {
        for (size_t i = 0; i < tensor->rank; i++)
            put_integer(w, TENSOR_DIMS, tensor->dims[i]);
        put_integer(w, TENSOR_TYPE, tensor->dtype);
    }
    put_kept(w, &tensor->kept);
    put_elements(w, tensor);
    put_text(w, TENSOR_NAME, name);
    close_message(w, opening);
}

static void put_new_attr(struct writer *w, const struct attr *attr)
{
    put_text(w, ATTRIBUTE_NAME, attr->name);
    if (attr->type == ATTR_INT)
        put_integer(w, ATTRIBUTE_INT, attr->integer);
    else if (attr->type == ATTR_FLOAT)
        put_float(w, ATTRIBUTE_FLOAT, attr->real);
    else if (attr->type == ATTR_STRING)
        put_text(w, ATTRIBUTE_STRING, attr->text);
    for (size_t i = 0; attr->type == ATTR_INTS && i < attr->count; i++)
        put_integer(w, ATTRIBUTE_INTS, attr->ints[i]);
    for (size_t i = 0; attr->type == ATTR_FLOATS && i < attr->count; i++)
        put_float(w, ATTRIBUTE_FLOATS, attr->floats[i]);
    put_integer(w, ATTRIBUTE_TYPE, attr->type);
}

static void put_graph(struct writer *w, uint32_t field, const struct graph *graph);

static void put_attr(struct writer *w, const struct attr *attr)
{
    struct opening opening = open_message(w, NODE_ATTRIBUTE);
    if (!attr->kept.first && attr->type)
        put_new_attr(w, attr);
    put_kept(w, &attr->kept);
    for (const struct nested *nested = attr->nested; nested; nested = nested->next) {
        if (nested->graph)
            put_graph(w, nested->field, nested->graph);
        else
            put_tensor(w, nested->field, nested->tensor, NULL);
    }
    close_message(w, opening);
}

static void put_node(struct writer *w, const struct node *node)
{
    struct opening opening = open_message(w, GRAPH_NODE);
    for (size_t i = 0; i < node->input_count; i++)
        put_text(w, NODE_INPUT, node->inputs[i].value ? node->inputs[i].value->name : "");
    for (size_t i = 0; i < node->output_count; i++)
        put_text(w, NODE_OUTPUT, node->outputs[i] ? node->outputs[i]->name : "");
    put_text(w, NODE_NAME, node->name);
    put_text(w, NODE_TYPE, node->type);
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        put_attr(w, attr);
    put_text(w, NODE_DOMAIN, node->domain);
    put_kept(w, &node->kept);
    close_message(w, opening);
    w->uses_microsoft |= node->is_new && op_is_microsoft(node->op);
}

static void put_declaration(struct writer *w, uint32_t field, const struct declaration *declaration,
                            const struct value *value)
{
    struct opening opening = open_message(w, field);
    put_text(w, DECLARATION_NAME, value ? value->name : declaration->name);
    put_kept(w, &declaration->kept);
    close_message(w, opening);
}

static void put_declarations(struct writer *w, const struct graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        put_declaration(w, GRAPH_INPUT, &graph->inputs.items[i], graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        put_declaration(w, GRAPH_OUTPUT, &graph->declared_outputs.items[i],
                        graph->outputs[i].value);
    for (size_t i = 0; i < graph->hints.count; i++) {
        const struct declaration *hint = &graph->hints.items[i];
        if (!hint->value || (!hint->value->dead && !strcmp(hint->name, hint->value->name)))
            put_declaration(w, GRAPH_VALUE_INFO, hint, hint->value);
    }
}

static void put_graph(struct writer *w, uint32_t field, const struct graph *graph)
{
    struct opening opening = open_message(w, field);
    if (graph->file_order && !w->model->changed) {
        for (struct node **node = graph->file_order; *node; node++)
            put_node(w, *node);
    } else {
        FOR_EACH_NODE (node, graph)
            put_node(w, node);
    }
    put_kept(w, &graph->kept);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const struct value *value = graph->initializers.items[i];
        if (value->tensor->sparse)
            put_tensor(w, GRAPH_SPARSE_INITIALIZER, value->tensor, NULL);
        else if (!value->dead)
            put_tensor(w, GRAPH_INITIALIZER, value->tensor, value->name);
    }
    put_declarations(w, graph);
    close_message(w, opening);
}

static void put_import(struct writer *w, const char *domain, int64_t version)
{
    struct opening opening = open_message(w, MODEL_OPSET);
    put_text(w, OPSET_DOMAIN, domain);
    put_integer(w, OPSET_VERSION, version);
    close_message(w, opening);
}

/* Other tools expect the fields in the order of their numbers, and some sniff for it. */
static void put_model(struct writer *w)
{
    const struct model *model = w->model;
    w->size = w->data_size = 0;
    w->opened = 0;
    put_kept(w, &model->kept_before);
    put_graph(w, MODEL_GRAPH, model->graph);
    put_kept(w, &model->kept_after);
    for (const struct import *import = model->imports; import; import = import->next)
        if (import->is_new)
            put_import(w, import->domain, import->version);
    if (w->uses_microsoft && !model_import(model, MICROSOFT_DOMAIN))
        put_import(w, MICROSOFT_DOMAIN, 1);
}

static bool fits_protobuf(struct writer *w)
{
    w->lengths.count = 0;
    put_model(w);
    return w->size <= INT32_MAX;
}

void model_plan(struct model *model, const struct request *request, struct plan *plan,
                struct plan *data)
{
    struct arena_mark mark = arena_mark(model->scratch);
    enum external_data mode = request->options.external_data;
    struct writer writer = {.model = model, .data = data};
    wire_init(&writer.wire, model, model->scratch);
    bool fits = mode != EXTERNAL_DATA_ALWAYS && fits_protobuf(&writer);
    if (!fits && mode != EXTERNAL_DATA_KEEP) {
        writer.data_name = request->data_name ? request->data_name : DEFAULT_DATA_NAME;
        fits = fits_protobuf(&writer);
    }
    if (!fits)
        trap_raise(
            model->trap, STATUS_LIMIT,
            "%" PRIu64
            " bytes of the result cannot go to a data file, and one ONNX file holds at most 2 GiB",
            writer.size);
    *plan = *data = (struct plan){.arena = model->arena};
    writer.plan = plan;
    put_model(&writer);
    arena_rewind(model->scratch, mark);
}
