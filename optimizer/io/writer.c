/* Walks the model for the encoder, and decides which weights go to the data file. */
#include "optimizer/io/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "optimizer/io/encoder.h"
#include "optimizer/io/external.h"
#include "optimizer/io/inherit.h"
#include "optimizer/io/write_declaration.h"
#include "optimizer/ir/imports.h"

/* A runtime maps weights into memory only from a page's start. Windows has the larger pages. */
#define PAGE_BYTES 4096
#define LARGE_PAGE_BYTES 65536
#define LARGE_WEIGHT_BYTES (1 << 20)

struct writer {
    struct encoder out;
    const char *data_name; /* NULL while the weights stay in the model. */
    struct plan *data;
    uint64_t data_size;
    bool uses_microsoft;
};

static void put_entry(struct writer *w, const char *key, const char *value)
{
    struct opening opening = open_message(&w->out, TENSOR_EXTERNAL);
    put_text(&w->out, ENTRY_KEY, key);
    put_text(&w->out, ENTRY_VALUE, value);
    close_message(&w->out, opening);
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
    if (w->out.plan) {
        plan_add_blob(w->data, blob_of_bytes(zeros, gap));
        plan_add_blob(w->data, data);
    }
    put_entry(w, "location", w->data_name);
    put_number_entry(w, "offset", w->data_size + gap);
    put_number_entry(w, "length", data.size);
    put_integer(&w->out, TENSOR_LOCATION, ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL);
    w->data_size += gap + data.size;
}

static void put_elements(struct writer *w, const struct tensor *tensor)
{
    bool has_bytes = tensor->storage == STORAGE_RAW || !tensor->data_is_kept;
    if (w->data_name && has_bytes && tensor->data.size >= WEIGHT_BYTES) {
        put_in_data_file(w, tensor->data);
    } else if (tensor->data_is_kept) {
        put_kept(&w->out, &tensor->payload);
    } else if (!tensor->sparse) {
        put_tag(&w->out, TENSOR_RAW, WIRE_BYTES);
        put_varint(&w->out, tensor->data.size);
        put_blob(&w->out, tensor->data);
    }
}

static void put_tensor(struct writer *w, uint32_t field, const struct tensor *tensor,
                       const char *name)
{
    struct opening opening = open_message(&w->out, field);
    if (!tensor->kept.first) {
        for (size_t i = 0; i < tensor->rank; i++)
            put_integer(&w->out, TENSOR_DIMS, tensor->dims[i]);
        put_integer(&w->out, TENSOR_TYPE, tensor->dtype);
    }
    put_kept(&w->out, &tensor->kept);
    put_elements(w, tensor);
    put_text(&w->out, TENSOR_NAME, name);
    close_message(&w->out, opening);
}

static void put_new_attr(struct writer *w, const struct attr *attr)
{
    put_text(&w->out, ATTRIBUTE_NAME, attr->name);
    if (attr->type == ATTR_INT)
        put_integer(&w->out, ATTRIBUTE_INT, attr->integer);
    else if (attr->type == ATTR_FLOAT)
        put_float(&w->out, ATTRIBUTE_FLOAT, attr->real);
    else if (attr->type == ATTR_STRING)
        put_text(&w->out, ATTRIBUTE_STRING, attr->text);
    for (size_t i = 0; attr->type == ATTR_INTS && i < attr->count; i++)
        put_integer(&w->out, ATTRIBUTE_INTS, attr->ints[i]);
    for (size_t i = 0; attr->type == ATTR_FLOATS && i < attr->count; i++)
        put_float(&w->out, ATTRIBUTE_FLOATS, attr->floats[i]);
    put_integer(&w->out, ATTRIBUTE_TYPE, attr->type);
}

static void put_graph(struct writer *w, uint32_t field, const struct graph *graph);

static void put_attr(struct writer *w, const struct attr *attr)
{
    struct opening opening = open_message(&w->out, NODE_ATTRIBUTE);
    if (!attr->kept.first && attr->type)
        put_new_attr(w, attr);
    put_kept(&w->out, &attr->kept);
    for (const struct nested *nested = attr->nested; nested; nested = nested->next) {
        if (nested->graph)
            put_graph(w, nested->field, nested->graph);
        else
            put_tensor(w, nested->field, nested->tensor, NULL);
    }
    close_message(&w->out, opening);
}

static void put_node(struct writer *w, const struct node *node)
{
    struct opening opening = open_message(&w->out, GRAPH_NODE);
    for (size_t i = 0; i < node->input_count; i++)
        put_text(&w->out, NODE_INPUT, node->inputs[i].value ? node->inputs[i].value->name : "");
    for (size_t i = 0; i < node->output_count; i++)
        put_text(&w->out, NODE_OUTPUT, node->outputs[i] ? node->outputs[i]->name : "");
    put_text(&w->out, NODE_NAME, node->name);
    put_text(&w->out, NODE_TYPE, node->type);
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        put_attr(w, attr);
    put_text(&w->out, NODE_DOMAIN, node->domain);
    put_kept(&w->out, &node->kept);
    close_message(&w->out, opening);
    w->uses_microsoft |= node->is_new && op_is_microsoft(node->op);
}

static void put_graph(struct writer *w, uint32_t field, const struct graph *graph)
{
    struct opening opening = open_message(&w->out, field);
    if (graph->file_order && !w->out.model->changed) {
        for (struct node **node = graph->file_order; *node; node++)
            put_node(w, *node);
    } else {
        FOR_EACH_NODE (node, graph)
            put_node(w, node);
    }
    put_kept(&w->out, &graph->kept);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const struct value *value = graph->initializers.items[i];
        if (value->tensor->sparse)
            put_tensor(w, GRAPH_SPARSE_INITIALIZER, value->tensor, NULL);
        else if (!value->dead)
            put_tensor(w, GRAPH_INITIALIZER, value->tensor, value->name);
    }
    put_declarations(&w->out, graph);
    close_message(&w->out, opening);
}

static void put_import(struct writer *w, const char *domain, int64_t version)
{
    struct opening opening = open_message(&w->out, MODEL_OPSET);
    put_text(&w->out, OPSET_DOMAIN, domain);
    put_integer(&w->out, OPSET_VERSION, version);
    close_message(&w->out, opening);
}

/* Other tools expect the fields in the order of their numbers, and some sniff for it. */
static void put_model(struct writer *w)
{
    const struct model *model = w->out.model;
    w->out.size = w->data_size = 0;
    w->out.opened = 0;
    put_kept(&w->out, &model->kept_before);
    put_graph(w, MODEL_GRAPH, model->graph);
    put_kept(&w->out, &model->kept_after);
    if (model->has_new_ir_version) /* Of a number that is given twice, the last counts. */
        put_integer(&w->out, MODEL_IR_VERSION, model->ir_version);
    for (const struct import *import = model->imports; import; import = import->next)
        if (import->is_new)
            put_import(w, import->domain, import->version);
    if (w->uses_microsoft && !model_import(model, MICROSOFT_DOMAIN))
        put_import(w, MICROSOFT_DOMAIN, 1);
}

static bool fits_protobuf(struct writer *w)
{
    w->out.lengths.count = 0;
    put_model(w);
    return w->out.size <= INT32_MAX;
}

void model_plan(struct model *model, const struct request *request, struct plan *plan,
                struct plan *data)
{
    struct arena_mark mark = arena_mark(model->scratch);
    enum external_data mode = request->options.external_data;
    struct writer writer = {.out.model = model, .data = data};
    wire_init(&writer.out.wire, model, model->scratch);
    if (model->changed)
        model_inherit_metadata(&writer.out.wire);
    bool fits = mode != EXTERNAL_DATA_ALWAYS && fits_protobuf(&writer);
    if (!fits && mode != EXTERNAL_DATA_KEEP) {
        writer.data_name = DEFAULT_DATA_NAME;
        fits = fits_protobuf(&writer);
    }
    if (writer.data_size && request->name_data) {
        trap_check(model->trap,
                   request->name_data(request->context, &writer.data_name, &model->trap->error));
        fits = fits_protobuf(&writer);
    }
    if (!fits)
        trap_raise(
            model->trap, STATUS_LIMIT,
            "%" PRIu64
            " bytes of the result cannot go to a data file, and one ONNX file holds at most 2 GiB",
            writer.out.size);
    *plan = *data = (struct plan){.arena = model->arena};
    writer.out.plan = plan;
    put_model(&writer);
    arena_rewind(model->scratch, mark);
}
