#include "optimizer/io/elements.h"

#include <inttypes.h>
#include <string.h>

/* All that one job may spend on large lists. Small ones cost no more than their nodes do. */
#define DECODE_BUDGET_BYTES ((uint64_t)16 << 20)
#define SMALL_LIST_BYTES 256

uint32_t list_field_of(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_F32:
    case DTYPE_C64:
        return TENSOR_FLOATS;
    case DTYPE_F64:
    case DTYPE_C128:
        return TENSOR_DOUBLES;
    case DTYPE_I64:
        return TENSOR_INT64S;
    case DTYPE_U32:
    case DTYPE_U64:
        return TENSOR_UINT64S;
    case DTYPE_STRING:
        return TENSOR_STRINGS;
    default:
        return TENSOR_INT32S;
    }
}

uint64_t list_entries_for(enum dtype dtype, uint64_t count)
{
    unsigned bits = dtype_bits(dtype);
    if (dtype == DTYPE_C64 || dtype == DTYPE_C128)
        return count * 2;
    return bits == 2 || bits == 4 ? (count * bits + 7) / 8 : count;
}

static uint64_t count_varints(struct wire *wire, struct range range)
{
    uint8_t bytes[4096];
    uint64_t count = 0;
    while (range.at < range.end) {
        size_t size = range.end - range.at < sizeof bytes ? range.end - range.at : sizeof bytes;
        wire_copy(wire, range.at, bytes, size);
        for (size_t i = 0; i < size; i++)
            count += bytes[i] < 0x80;
        range.at += size;
    }
    return count;
}

uint64_t list_count_entries(struct wire *wire, const struct field *field)
{
    uint64_t size = field->body.end - field->body.at;
    if (field->number == TENSOR_STRINGS)
        return 1;
    if (field->number == TENSOR_FLOATS || field->number == TENSOR_DOUBLES)
        return size / (field->number == TENSOR_FLOATS ? 4 : 8);
    return count_varints(wire, field->body);
}

/* Appends a field's entries to `out`, which has `room` bytes left, and returns the bytes added. */
static size_t decode_field(struct wire *wire, struct field *field, size_t width, uint8_t *out,
                           size_t room)
{
    size_t size = 0;
    bool is_fixed = field->number == TENSOR_FLOATS || field->number == TENSOR_DOUBLES;
    if (is_fixed) {
        size = (field->body.end - field->body.at) / width * width;
        size = size < room ? size : room;
        wire_copy(wire, field->body.at, out, size);
    }
    for (; !is_fixed && field->body.at < field->body.end && size < room; size += width) {
        uint64_t entry = wire_varint(wire, &field->body);
        memcpy(out + size, &entry, width);
    }
    return size;
}

static void decode_list(struct model *model, struct tensor *tensor, size_t width, size_t size)
{
    uint8_t *bytes = NEW(model->arena, uint8_t, size);
    struct arena_mark mark = arena_mark(model->scratch);
    struct wire wire;
    wire_init(&wire, model, model->scratch);
    size_t done = 0;
    for (const struct extent *extent = tensor->payload.first; extent; extent = extent->next) {
        struct range range = {extent->offset, extent->offset + extent->size};
        for (struct field field; wire_next(&wire, &range, &field);)
            if (field.number == list_field_of(tensor->dtype))
                done += decode_field(&wire, &field, width, bytes + done, size - done);
    }
    arena_rewind(model->scratch, mark);
    tensor->data = blob_of_bytes(bytes, size);
    tensor->storage = STORAGE_RAW;
}

bool tensor_open(struct model *model, struct tensor *tensor)
{
    if (tensor->storage != STORAGE_LIST)
        return tensor->storage == STORAGE_RAW;
    if (!dtype_is_float(tensor->dtype) && !dtype_is_integer(tensor->dtype))
        return false;
    size_t width = dtype_bits(tensor->dtype) / 8;
    uint64_t size = (uint64_t)tensor->count * width;
    if (size > SMALL_LIST_BYTES) {
        if (size > DECODE_BUDGET_BYTES - model->decoded_bytes)
            return false;
        model->decoded_bytes += size;
    }
    decode_list(model, tensor, width, size);
    return true;
}

uint8_t *tensor_load(const struct tensor *tensor, struct arena *arena)
{
    uint8_t *bytes = NEW(arena, uint8_t, tensor->data.size);
    struct trap *trap = arena->trap;
    blob_load(trap, &tensor->data, 0, bytes, tensor->data.size);
    return bytes;
}

uint64_t tensor_raw_size(const struct tensor *tensor)
{
    return ((uint64_t)tensor->count * dtype_bits(tensor->dtype) + 7) / 8;
}

void tensor_require_size(struct model *model, const char *name, const struct tensor *tensor,
                         uint64_t found, uint64_t needed, const char *unit)
{
    if (found != needed)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "tensor '%s' has %" PRIu64 " %s, but its dims make %" PRId64
                   " elements of %s, which need %" PRIu64,
                   name, found, unit, tensor->count, dtype_name(tensor->dtype), needed);
}
