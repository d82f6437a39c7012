#include "optimizer/io/scan.h"

#include <string.h>
#include <sys/stat.h>

#include "onnx.pb-c.h"

/* Three messages for each level of subgraphs, and more levels than any runtime reads. */
#define DEPTH_MAX 200

#define LOCATION_KEY "location"

enum message {
    IN_OTHER,
    IN_MODEL,
    IN_TRAINING,
    IN_FUNCTION,
    IN_GRAPH,
    IN_NODE,
    IN_ATTRIBUTE,
    IN_SPARSE,
    IN_TENSOR,
    IN_ENTRY,
    IN_DECLARATION,
    IN_TYPE,
    IN_TENSOR_TYPE,
    MESSAGE_COUNT
};

/* By message and field number, the message that the field holds. */
static const unsigned char inner[MESSAGE_COUNT][MODEL_FUNCTION + 1] = {
    [IN_MODEL] =
        {[MODEL_GRAPH] = IN_GRAPH, [MODEL_TRAINING] = IN_TRAINING, [MODEL_FUNCTION] = IN_FUNCTION},
    [IN_TRAINING] = {[TRAINING_INITIALIZATION] = IN_GRAPH, [TRAINING_ALGORITHM] = IN_GRAPH},
    [IN_FUNCTION] = {[FUNCTION_NODE] = IN_NODE, [FUNCTION_DEFAULT] = IN_ATTRIBUTE},
    [IN_GRAPH] = {[GRAPH_NODE] = IN_NODE,
                  [GRAPH_INITIALIZER] = IN_TENSOR,
                  [GRAPH_INPUT] = IN_DECLARATION,
                  [GRAPH_OUTPUT] = IN_DECLARATION,
                  [GRAPH_SPARSE_INITIALIZER] = IN_SPARSE},
    [IN_NODE] = {[NODE_ATTRIBUTE] = IN_ATTRIBUTE},
    [IN_ATTRIBUTE] = {[ATTRIBUTE_TENSOR] = IN_TENSOR,
                      [ATTRIBUTE_GRAPH] = IN_GRAPH,
                      [ATTRIBUTE_TENSORS] = IN_TENSOR,
                      [ATTRIBUTE_GRAPHS] = IN_GRAPH,
                      [ATTRIBUTE_SPARSE] = IN_SPARSE,
                      [ATTRIBUTE_SPARSES] = IN_SPARSE},
    [IN_SPARSE] = {[SPARSE_VALUES] = IN_TENSOR, [SPARSE_INDICES] = IN_TENSOR},
    [IN_TENSOR] = {[TENSOR_EXTERNAL] = IN_ENTRY},
    [IN_DECLARATION] = {[DECLARATION_TYPE] = IN_TYPE},
    [IN_TYPE] = {[TYPE_TENSOR] = IN_TENSOR_TYPE},
};

static enum message message_in(enum message outer, const struct field *field)
{
    uint32_t number = field_of_bytes(field);
    return number < COUNT_OF(inner[0]) ? inner[outer][number] : IN_OTHER;
}

static bool has_external_data(struct wire *wire, struct range message, enum message kind,
                              unsigned depth)
{
    if (depth > 3 * (MAX_GRAPH_DEPTH + 2))
        trap_raise(wire->model->trap, STATUS_LIMIT,
                   "subgraphs are nested deeper than the limit of %d", MAX_GRAPH_DEPTH);
    for (struct field field; wire_next(wire, &message, &field);) {
        enum message next = message_in(kind, &field);
        if (kind == IN_TENSOR && field.number == TENSOR_LOCATION &&
            field.varint == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
            return true;
        if (next != IN_OTHER && has_external_data(wire, field.body, next, depth + 1))
            return true;
    }
    return false;
}

bool function_has_external_data(struct wire *wire, struct range function)
{
    return has_external_data(wire, function, IN_FUNCTION, 0);
}

static enum status malformed(struct error *err)
{
    return error_set(err, STATUS_INVALID_MODEL, "the file is not a well-formed ONNX model");
}

/* False if the text does not fit or holds a NUL. */
static bool copy_text(struct wire *wire, struct range range, char *text, size_t capacity)
{
    uint64_t size = range.end - range.at;
    if (size >= capacity)
        return false;
    wire_copy(wire, range.at, text, size);
    text[size] = '\0';
    return strlen(text) == size;
}

/* Of a key or a value that is given twice, protobuf takes the last. */
static enum status read_entry(struct wire *wire, struct range entry, const struct scan *scan,
                              struct error *err)
{
    struct range key = {0};
    struct range value = {0};
    for (struct field field; wire_next(wire, &entry, &field);) {
        if (field_of_bytes(&field) == ENTRY_KEY)
            key = field.body;
        if (field_of_bytes(&field) == ENTRY_VALUE)
            value = field.body;
    }
    char text[LOCATION_LENGTH_MAX + 1];
    if (!scan->visit || !copy_text(wire, key, text, sizeof text) || strcmp(text, LOCATION_KEY) != 0)
        return STATUS_OK;
    if (!copy_text(wire, value, text, sizeof text))
        return error_set(err, STATUS_INVALID_MODEL,
                         "an external data location has a NUL or more than %d bytes",
                         LOCATION_LENGTH_MAX);
    return scan->visit(scan->context, text, err);
}

static bool names_half(enum message kind, const struct field *field)
{
    bool is_type = (kind == IN_TENSOR && field->number == TENSOR_TYPE) ||
                   (kind == IN_TENSOR_TYPE && field->number == TENSOR_TYPE_ELEMENT);
    return is_type && (field->varint == DTYPE_F16 || field->varint == DTYPE_BF16);
}

static enum status walk(struct wire *wire, struct range message, enum message kind, unsigned depth,
                        struct scan *scan, struct error *err)
{
    if (kind == IN_ENTRY)
        return read_entry(wire, message, scan, err);
    if (kind == IN_NODE || kind == IN_TENSOR) {
        enum quantization found = kind == IN_NODE ? quantization_of_node(wire, message)
                                                  : quantization_of_tensor(wire, message);
        if (found > scan->quantization)
            scan->quantization = found;
    }
    for (struct field field; wire_next(wire, &message, &field);) {
        if (depth > DEPTH_MAX)
            return malformed(err);
        scan->has_half |= names_half(kind, &field);
        enum message next = message_in(kind, &field);
        if (next != IN_OTHER && walk(wire, field.body, next, depth + 1, scan, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status walk_trapped(struct wire *wire, struct scan *scan, struct error *err)
{
    if (!setjmp(wire->model->trap->jump))
        return walk(wire, (struct range){0, wire->model->file_size}, IN_MODEL, 0, scan, err);
    *err = wire->model->trap->error;
    return err->status == STATUS_INVALID_MODEL ? malformed(err) : err->status;
}

enum status scan_model(int fd, struct scan *scan, struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return error_from_errno(err, "examine the model");
    if (!info.st_size || !S_ISREG(info.st_mode))
        return malformed(err);
    uint8_t window[WINDOW_BYTES];
    struct trap trap = {.cancel = NULL};
    struct model model = {.trap = &trap, .fd = fd, .file_size = (uint64_t)info.st_size};
    struct wire wire = {.model = &model, .window = window};
    return walk_trapped(&wire, scan, err);
}
