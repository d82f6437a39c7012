#include "optimizer/io/external.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/io/elements.h"
#include "optimizer/io/scan.h"
#include "optimizer/io/sniff.h"

const char *external_data_name(enum external_data mode)
{
    static const char *const names[EXTERNAL_DATA_COUNT] = {"auto", "always", "keep"};
    return names[mode];
}

static bool keeps_references(const struct reader *reader)
{
    return reader->request->options.external_data == EXTERNAL_DATA_KEEP;
}

static bool is_lfs_pointer(int fd)
{
    char head[sizeof LFS_POINTER_START] = "";
    return pread(fd, head, sizeof head - 1, 0) > 0 && strcmp(head, LFS_POINTER_START) == 0;
}

/* The descriptor is -1 if the file is not at hand and the job can do without. */
static struct blob open_data_file(struct reader *reader, const char *name, const char *location)
{
    struct trap *trap = reader->model->trap;
    const struct request *request = reader->request;
    struct blob *file = table_get_text(&reader->data_files, location);
    if (file)
        return *file;
    file = NEW(reader->model->arena, struct blob, 1);
    location = arena_text(reader->model->arena, location, strlen(location));
    table_set_text(&reader->data_files, location, file);
    enum status status =
        request->open_data
            ? request->open_data(request->context, location, &file->fd, &trap->error)
            : error_set(&trap->error, STATUS_MISSING_DATA,
                        "tensor '%s' is in the data file '%s', which is missing", name, location);
    if (!status && is_lfs_pointer(file->fd))
        status = error_set(&trap->error, STATUS_MISSING_DATA,
                           "the data file '%s' is a Git LFS pointer; fetch it with `git lfs pull`",
                           location);
    if (status == STATUS_MISSING_DATA && keeps_references(reader)) {
        file->fd = -1;
        return *file;
    }
    trap_check(trap, status);
    struct stat about;
    if (fstat(file->fd, &about))
        trap_check(trap, error_from_errno(&trap->error, "examine a data file"));
    file->size = (uint64_t)about.st_size;
    reader->model->data_bytes += keeps_references(reader) ? 0 : file->size;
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

void locate_external(struct reader *reader, const Onnx__TensorProto *header, const char *name,
                     struct tensor *tensor)
{
    struct model *model = reader->model;
    const char *location = reference_entry(model, header, "location");
    if (!location || !*location)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has external data but names no file", name);
    uint64_t offset = reference_number(model, header, name, "offset", 0);
    uint64_t size = reference_number(model, header, name, "length", tensor_raw_size(tensor));
    /* ONNX and its runtime take a length of 0 for none. */
    if (!size)
        size = tensor_raw_size(tensor);
    if (dtype_bits(tensor->dtype))
        tensor_require_size(model, name, tensor, size, tensor_raw_size(tensor), "bytes");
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
    if (file.fd >= 0 && (offset > file.size || size > file.size - offset))
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the data file '%s' is truncated: it has %" PRIu64
                   " bytes, and tensor '%s' ends at byte %" PRIu64,
                   location, file.size, name, offset + size);
    tensor->data = blob_slice(file, offset, size);
    tensor->storage = dtype_bits(tensor->dtype) ? STORAGE_RAW : STORAGE_OPAQUE;
    tensor->data_is_kept = keeps_references(reader);
    /* A weight made from this one would have to go into the model, so no pass gets to see it. */
    if (tensor->data_is_kept && (file.fd < 0 || size >= WEIGHT_BYTES))
        tensor->storage = STORAGE_ELSEWHERE;
}

void refuse_external_in_function(struct reader *reader, struct range function, const char *name)
{
    if (!reader->outline && !keeps_references(reader) &&
        function_has_external_data(&reader->wire, function))
        trap_raise(reader->model->trap, STATUS_INVALID_MODEL,
                   "function '%s' has a constant with external data, which works only with "
                   "external_data=keep",
                   name);
}
