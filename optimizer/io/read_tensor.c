/* Reads a TensorProto: decodes its header, notes where its elements are, and checks their size. */

#include "optimizer/io/elements.h"
#include "optimizer/io/external.h"

/* Keeps every size in bits within 64 bits. */
#define MAX_ELEMENTS (INT64_C(1) << 55)

struct survey {
    const char *name;
    struct picked header;
    bool has_raw, has_segment;
    struct range raw;
    struct {
        uint64_t entries, pieces;
        struct range last;
    } lists[TENSOR_UINT64S + 1]; /* By field number. */
};

static bool is_list(uint32_t number)
{
    return (number >= TENSOR_FLOATS && number <= TENSOR_INT64S) || number == TENSOR_DOUBLES ||
           number == TENSOR_UINT64S;
}

static bool is_reference(uint32_t number)
{
    return number == TENSOR_EXTERNAL || number == TENSOR_LOCATION;
}

static void survey_field(struct wire *wire, const struct field *field, struct survey *survey)
{
    uint32_t number = field->number;
    if (field_of_bytes(field) == TENSOR_NAME) {
        survey->name = wire_name(wire, field);
    } else if (field_of_bytes(field) == TENSOR_RAW) {
        survey->has_raw = true;
        survey->raw = field->body;
    } else if (is_list(number)) {
        survey->lists[number].entries += list_count_entries(wire, field);
        survey->lists[number].pieces++;
        survey->lists[number].last = field->body;
    } else if (number == TENSOR_DIMS || number == TENSOR_TYPE || is_reference(number)) {
        wire_pick(wire, &survey->header, field);
    }
    survey->has_segment |= number == TENSOR_SEGMENT;
}

static void locate_inline(struct model *model, const struct survey *survey, struct tensor *tensor)
{
    tensor->data_is_kept = true;
    tensor->storage = STORAGE_OPAQUE;
    if (tensor->dtype == DTYPE_UNKNOWN || survey->has_segment)
        return;
    uint32_t number = list_field_of(tensor->dtype);
    struct range bytes = survey->has_raw ? survey->raw : survey->lists[number].last;
    if (survey->has_raw)
        tensor_require_size(model, survey->name, tensor, bytes.end - bytes.at,
                            tensor_raw_size(tensor), "bytes");
    else
        tensor_require_size(model, survey->name, tensor, survey->lists[number].entries,
                            list_entries_for(tensor->dtype, (uint64_t)tensor->count), "values");
    if (tensor->dtype == DTYPE_STRING)
        return;
    /* Packed floats in one piece are laid out just as raw_data is. */
    bool is_fixed = number == TENSOR_FLOATS || number == TENSOR_DOUBLES;
    bool is_raw = survey->has_raw || (is_fixed && survey->lists[number].pieces == 1);
    tensor->storage = is_raw ? STORAGE_RAW : STORAGE_LIST;
    tensor->data = blob_of_file(model->fd, bytes.at, tensor_raw_size(tensor));
}

struct tensor *read_tensor(struct reader *reader, struct range message, const char **name)
{
    struct model *model = reader->model;
    struct wire *wire = &reader->wire;
    struct survey survey = {.name = ""};
    struct field field;
    for (struct range rest = message; wire_next(wire, &rest, &field);)
        survey_field(wire, &field, &survey);
    const Onnx__TensorProto *header =
        wire_decode(wire, &survey.header, &onnx__tensor_proto__descriptor, message.at);

    struct tensor *tensor = tensor_create(model->arena, dtype_from_code(header->data_type),
                                          header->dims, header->n_dims, (struct blob){0});
    if (tensor->count < 0 || tensor->count > MAX_ELEMENTS)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has dims that are negative or too large", survey.name);
    if (header->data_type <= 0)
        trap_raise(model->trap, STATUS_INVALID_MODEL, "tensor '%s' has no element type",
                   survey.name);
    bool is_external = header->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    if (is_external)
        locate_external(reader, header, survey.name, tensor);
    else
        locate_inline(model, &survey, tensor);

    while (wire_next(wire, &message, &field)) {
        bool is_payload =
            is_reference(field.number) || is_list(field.number) || field.number == TENSOR_RAW;
        if (!name || field_of_bytes(&field) != TENSOR_NAME)
            wire_keep(wire, is_payload ? &tensor->payload : &tensor->kept, &field);
    }
    if (name)
        *name = survey.name;
    return tensor;
}

struct tensor *read_sparse_tensor(struct reader *reader, const struct field *field,
                                  const char **name)
{
    struct tensor *tensor = NEW(reader->model->arena, struct tensor, 1);
    tensor->sparse = true;
    tensor->storage = STORAGE_OPAQUE;
    struct range message = field->body;
    for (struct field inner; wire_next(&reader->wire, &message, &inner);) {
        wire_keep(&reader->wire, &tensor->kept, &inner);
        if (field_of_bytes(&inner) != SPARSE_VALUES)
            continue;
        const struct tensor *values = read_tensor(reader, inner.body, name);
        if (!values->data_is_kept)
            trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                       "sparse tensor '%s' has external data, which is not supported", *name);
        tensor->dtype = values->dtype;
    }
    return tensor;
}
