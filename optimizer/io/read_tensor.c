/* Reads a TensorProto: decodes its header, notes where its elements are, and checks their size. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "onnx.pb-c.h"
#include "optimizer/io/elements.h"
#include "optimizer/io/reader.h"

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

static uint64_t raw_size(const struct tensor *tensor)
{
    return ((uint64_t)tensor->count * dtype_bits(tensor->dtype) + 7) / 8;
}

static void require_size(struct model *model, const char *name, const struct tensor *tensor,
                         uint64_t found, uint64_t needed, const char *unit)
{
    if (found != needed)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has %" PRIu64 " %s, but its dims make %" PRId64
                   " elements of %s, which need %" PRIu64,
                   name, found, unit, tensor->count, dtype_name(tensor->dtype), needed);
}

static struct blob open_data_file(struct reader *reader, const char *name, const char *location)
{
    struct trap *trap = reader->model->trap;
    const struct request *request = reader->request;
    struct blob *file = table_get_text(&reader->data_files, location);
    if (file)
        return *file;
    if (!request->open_data)
        trap_raise(trap, STATUS_MISSING_DATA,
                   "tensor '%s' is in the data file '%s', which is missing", name, location);
    int fd = -1;
    struct stat about;
    location = arena_text(reader->model->arena, location, strlen(location));
    trap_check(trap, request->open_data(request->context, location, &fd, &trap->error));
    if (fstat(fd, &about))
        trap_check(trap, error_from_errno(&trap->error, "examine a data file"));
    file = NEW(reader->model->arena, struct blob, 1);
    *file = blob_of_file(fd, 0, (uint64_t)about.st_size);
    table_set_text(&reader->data_files, location, file);
    reader->model->data_bytes += file->size;
    return *file;
}

static void outline_data_file(struct reader *reader, const char *name, const char *location,
                              uint64_t end)
{
    struct arena *arena = reader->model->arena;
    if (end > INT64_MAX)
        trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has external data beyond the end of any file", name);
    struct external_file *file = table_get_text(&reader->data_files, location);
    if (!file) {
        file = NEW(arena, struct external_file, 1);
        file->location = arena_text(arena, location, strlen(location));
        table_set_text(&reader->data_files, file->location, file);
        *LIST_PUSH(arena, &reader->outline->external_files) = file;
    }
    file->tensors++;
    if (end > file->needed_bytes)
        file->needed_bytes = end;
}

static const char *reference_entry(struct model *model, const Onnx__TensorProto *header,
                                   const char *key)
{
    for (size_t i = header->n_external_data; i--;) {
        const Onnx__StringStringEntryProto *entry = header->external_data[i];
        if (entry->key.len == strlen(key) && !memcmp(entry->key.data, key, entry->key.len))
            return arena_text(model->scratch, entry->value.data, entry->value.len);
    }
    return NULL;
}

static uint64_t reference_number(struct model *model, const Onnx__TensorProto *header,
                                 const char *name, const char *key, uint64_t fallback)
{
    const char *text = reference_entry(model, header, key);
    if (!text)
        return fallback;
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' gives '%s' as the %s of its external data", name, text, key);
    return (uint64_t)number;
}

static void locate_external(struct reader *reader, const Onnx__TensorProto *header,
                            const char *name, struct tensor *tensor)
{
    struct model *model = reader->model;
    const char *location = reference_entry(model, header, "location");
    if (!location || !*location)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has external data but names no file", name);
    uint64_t offset = reference_number(model, header, name, "offset", 0);
    uint64_t size = reference_number(model, header, name, "length", raw_size(tensor));
    if (dtype_bits(tensor->dtype))
        require_size(model, name, tensor, size, raw_size(tensor), "bytes");
    else if (!size)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has external data of unknown length", name);
    if (reader->outline) {
        outline_data_file(reader, name, location, offset + size);
        tensor->data = blob_of_file(-1, offset, size);
        tensor->storage = STORAGE_OPAQUE;
        return;
    }
    struct blob file = open_data_file(reader, name, location);
    if (offset > file.size || size > file.size - offset)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the data file '%s' is truncated: it has %" PRIu64
                   " bytes, and tensor '%s' ends at byte %" PRIu64,
                   location, file.size, name, offset + size);
    tensor->data = blob_slice(file, offset, size);
    tensor->storage = dtype_bits(tensor->dtype) ? STORAGE_RAW : STORAGE_OPAQUE;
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
        require_size(model, survey->name, tensor, bytes.end - bytes.at, raw_size(tensor), "bytes");
    else
        require_size(model, survey->name, tensor, survey->lists[number].entries,
                     list_entries_for(tensor->dtype, (uint64_t)tensor->count), "values");
    if (tensor->dtype == DTYPE_STRING)
        return;
    /* Packed floats in one piece are laid out just as raw_data is. */
    bool is_fixed = number == TENSOR_FLOATS || number == TENSOR_DOUBLES;
    bool is_raw = survey->has_raw || (is_fixed && survey->lists[number].pieces == 1);
    tensor->storage = is_raw ? STORAGE_RAW : STORAGE_LIST;
    tensor->data = blob_of_file(model->fd, bytes.at, raw_size(tensor));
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
        bool is_replaced =
            is_external && (is_reference(field.number) || field.number == TENSOR_RAW);
        if (!is_replaced && !(name && field_of_bytes(&field) == TENSOR_NAME))
            wire_keep(wire, &tensor->kept, &field);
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
