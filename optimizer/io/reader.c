#include "optimizer/io/reader.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "onnx.pb-c.h"
#include "optimizer/io/functions.h"
#include "optimizer/io/sniff.h"

static void read_initializer(struct reader *reader, struct graph *graph, const struct field *field)
{
    const char *name = "";
    struct tensor *tensor = field->number == GRAPH_INITIALIZER
                                ? read_tensor(reader, field->body, &name)
                                : read_sparse_tensor(reader, field, &name);
    struct value *value = value_create(graph, name);
    value->tensor = tensor;
    /* A sparse initializer's name lies deep inside the bytes that we copy. */
    value->pinned = tensor->sparse;
    *LIST_PUSH(reader->model->arena, &graph->initializers) = value;
}

static void *decode_whole(struct reader *reader, const struct field *field,
                          const ProtobufCMessageDescriptor *descriptor)
{
    struct picked picked = {0};
    wire_pick_range(&reader->wire, &picked, field->body);
    return wire_decode(&reader->wire, &picked, descriptor, field->start);
}

static void read_annotation(struct reader *reader, struct graph *graph, const struct field *field)
{
    struct arena *arena = reader->model->arena;
    const Onnx__TensorAnnotation *note =
        decode_whole(reader, field, &onnx__tensor_annotation__descriptor);
    *LIST_PUSH(arena, &graph->annotated) = wire_decoded_name(&reader->wire, note->tensor_name);
    for (size_t i = 0; i < note->n_quant_parameter_tensor_names; i++)
        *LIST_PUSH(arena, &graph->annotated) =
            wire_decoded_name(&reader->wire, note->quant_parameter_tensor_names[i]->value);
    wire_keep(&reader->wire, &graph->kept, field);
}

static void read_graph_field(struct reader *reader, struct graph *graph, const struct field *field,
                             unsigned depth)
{
    struct arena *arena = reader->model->arena;
    switch (field_of_bytes(field)) {
    case GRAPH_NODE:
        read_node(reader, graph, field->body, depth);
        break;
    case GRAPH_INITIALIZER:
    case GRAPH_SPARSE_INITIALIZER:
        read_initializer(reader, graph, field);
        break;
    case GRAPH_INPUT:
        read_declaration(reader, field->body, LIST_PUSH(arena, &graph->inputs));
        break;
    case GRAPH_OUTPUT:
        read_declaration(reader, field->body, LIST_PUSH(arena, &graph->declared_outputs));
        break;
    case GRAPH_VALUE_INFO:
        read_declaration(reader, field->body, LIST_PUSH(arena, &graph->hints));
        break;
    case GRAPH_ANNOTATION:
        read_annotation(reader, graph, field);
        break;
    default:
        wire_keep(&reader->wire, &graph->kept, field);
    }
}

void read_graph(struct reader *reader, struct graph *graph, struct range message, unsigned depth)
{
    struct model *model = reader->model;
    const struct request *request = reader->request;
    uint64_t nesting = request->limits.nesting;
    nesting = nesting && nesting < MAX_GRAPH_DEPTH ? nesting : MAX_GRAPH_DEPTH;
    if (depth > nesting)
        trap_raise(model->trap, STATUS_LIMIT,
                   "subgraphs are nested deeper than the limit of %" PRIu64, nesting);
    size_t count = 0;
    for (struct field field; wire_next(&reader->wire, &message, &field); count++) {
        struct arena_mark mark = arena_mark(model->scratch);
        read_graph_field(reader, graph, &field, depth);
        arena_rewind(model->scratch, mark);
        if (request->progress && !depth && count % 4096 == 0)
            request->progress(request->context, "read", field.start, model->file_size);
    }
}

struct import read_import(struct reader *reader, const struct field *field)
{
    const Onnx__OperatorSetIdProto *opset =
        decode_whole(reader, field, &onnx__operator_set_id_proto__descriptor);
    const char *domain = wire_decoded_name(&reader->wire, opset->domain);
    return (struct import){domain_is_default(domain) ? "" : domain, opset->version,
                           .extent = {field->start, field->body.end - field->start, NULL}};
}

static void read_model_field(struct reader *reader, const struct field *field)
{
    struct model *model = reader->model;
    uint32_t number = field_of_bytes(field);
    if (number == MODEL_GRAPH) {
        /* Protobuf merges a message that is given twice. */
        read_graph(reader, model->graph ? model->graph : graph_create(model, NULL), field->body, 0);
        return;
    }
    if (field->number == MODEL_IR_VERSION && field->type == WIRE_VARINT)
        model->ir_version = (int64_t)field->varint;
    else if (number == MODEL_OPSET)
        model_add_import(model, read_import(reader, field));
    else if (number == MODEL_FUNCTION)
        read_function(reader, field);
    model->trainable |= number == MODEL_TRAINING;

    wire_keep(&reader->wire, model->graph ? &model->kept_after : &model->kept_before, field);
}

static void refuse_foreign_file(struct reader *reader)
{
    struct model *model = reader->model;
    uint8_t head[SNIFF_BYTES] = {0};
    size_t size = model->file_size < sizeof head ? model->file_size : sizeof head;
    wire_copy(&reader->wire, 0, head, size);
    const char *verdict = sniff_foreign_file(head, size);
    unsigned number = head[0] >> 3 & 15;
    bool opens_a_field = head[0] == 0x08 || head[0] == 0x28 || (head[0] & 7) == WIRE_BYTES;
    if (!verdict && (!opens_a_field || (!number && head[0] < 0x80)))
        verdict = "in a format that onnxfuse does not know";
    if (verdict)
        trap_raise(model->trap, STATUS_NOT_ONNX, "not an ONNX model: the file is %s", verdict);
}

static void require_whole_model(struct model *model)
{
    if (!model->graph)
        trap_raise(model->trap, STATUS_NOT_ONNX,
                   "not an ONNX model, or a truncated one: the file has no graph");
    if (model->ir_version < 3)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the model has IR version %" PRId64 ", and 3 is the oldest that is supported",
                   model->ir_version);
    /* The imports follow the graph, so a cut just before them leaves valid protobuf. */
    if (!model->imports)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the model imports no opset: it is truncated, or was saved incomplete");
}

void model_read_outline(struct model *model, const struct request *request,
                        struct inspection *outline)
{
    struct stat file;
    if (fstat(request->model_fd, &file))
        trap_check(model->trap, error_from_errno(&model->trap->error, "examine the model"));
    model->fd = request->model_fd;
    model->file_size = (uint64_t)file.st_size;

    /* It outlives this call, to read the bodies of functions. */
    struct reader *reader = NEW(model->arena, struct reader, 1);
    *reader = (struct reader){
        .model = model, .request = request, .data_files.arena = model->arena, .outline = outline};
    model->reader = reader;
    wire_init(&reader->wire, model, model->arena);
    refuse_foreign_file(reader);
    struct range message = {0, model->file_size};
    for (struct field field; wire_next(&reader->wire, &message, &field);) {
        struct arena_mark mark = arena_mark(model->scratch);
        read_model_field(reader, &field);
        arena_rewind(model->scratch, mark);
    }
    require_whole_model(model);
    model_link(model);
}

void model_read(struct model *model, const struct request *request)
{
    model_read_outline(model, request, NULL);
}
