#include "optimizer/io/wire.h"

#include <inttypes.h>
#include <string.h>

#define LARGEST_FIELD_NUMBER ((1U << 29) - 1)

void wire_init(struct wire *wire, struct model *model, struct arena *arena)
{
    *wire = (struct wire){.model = model, .window = NEW(arena, uint8_t, WINDOW_BYTES)};
}

static _Noreturn void raise_malformed(struct wire *wire, uint64_t at, const char *what)
{
    trap_raise(wire->model->trap, STATUS_INVALID_MODEL,
               "the model is corrupt or truncated: %s at byte %" PRIu64, what, at);
}

static void read_file(struct wire *wire, uint64_t offset, void *out, size_t size)
{
    struct model *model = wire->model;
    struct blob file = blob_of_file(model->fd, 0, model->file_size);
    trap_poll(model->trap);
    blob_load(model->trap, &file, offset, out, size);
}

static const uint8_t *look_at(struct wire *wire, uint64_t offset, size_t size)
{
    if (offset < wire->window_offset || offset + size > wire->window_offset + wire->window_size) {
        uint64_t left = wire->model->file_size - offset;
        wire->window_offset = offset;
        wire->window_size = left < WINDOW_BYTES ? left : WINDOW_BYTES;
        read_file(wire, offset, wire->window, wire->window_size);
    }
    return wire->window + (offset - wire->window_offset);
}

void wire_copy(struct wire *wire, uint64_t offset, void *out, size_t size)
{
    if (size > WINDOW_BYTES)
        read_file(wire, offset, out, size);
    else if (size)
        memcpy(out, look_at(wire, offset, size), size);
}

uint64_t wire_varint(struct wire *wire, struct range *range)
{
    size_t most = range->end - range->at < 10 ? range->end - range->at : 10;
    const uint8_t *bytes = look_at(wire, range->at, most);
    uint64_t number = 0;
    for (size_t i = 0; i < most; i++) {
        number |= (uint64_t)(bytes[i] & 0x7f) << (7 * i);
        if (bytes[i] < 0x80) {
            range->at += i + 1;
            return number;
        }
    }
    raise_malformed(wire, range->at, "a number does not end");
}

bool wire_next(struct wire *wire, struct range *message, struct field *field)
{
    if (message->at == message->end)
        return false;
    *field = (struct field){.start = message->at};
    uint64_t tag = wire_varint(wire, message);
    if (tag >> 3 == 0 || tag >> 3 > LARGEST_FIELD_NUMBER)
        raise_malformed(wire, field->start, "a field has no valid number");
    field->number = (uint32_t)(tag >> 3);
    field->type = (enum wire_type)(tag & 7);

    uint64_t size = field->type == WIRE_FIXED64 ? 8 : 4;
    if (field->type == WIRE_BYTES) {
        size = wire_varint(wire, message);
    } else if (field->type == WIRE_VARINT) {
        struct range number = *message;
        field->varint = wire_varint(wire, &number);
        size = number.at - message->at;
    } else if (field->type != WIRE_FIXED64 && field->type != WIRE_FIXED32) {
        raise_malformed(wire, field->start, "a field has a wire type that ONNX does not use");
    }
    if (size > message->end - message->at)
        trap_raise(wire->model->trap, STATUS_INVALID_MODEL,
                   "the model is %s: a field at byte %" PRIu64 " has %" PRIu64
                   " bytes, but only %" PRIu64 " follow",
                   message->end == wire->model->file_size ? "truncated" : "corrupt", field->start,
                   size, message->end - message->at);
    field->body = (struct range){message->at, message->at + size};
    message->at += size;
    return true;
}

uint32_t field_of_bytes(const struct field *field)
{
    return field->type == WIRE_BYTES ? field->number : 0;
}

static const char *without_nul(struct wire *wire, const char *name, size_t size)
{
    if (strlen(name) != size)
        trap_raise(wire->model->trap, STATUS_INVALID_MODEL,
                   "the name that starts with '%s' holds a NUL character", name);
    return name;
}

const char *wire_name(struct wire *wire, const struct field *field)
{
    uint64_t size = field->body.end - field->body.at;
    if (size > SMALL_MESSAGE_BYTES)
        trap_raise(wire->model->trap, STATUS_LIMIT,
                   "the name at byte %" PRIu64 " is longer than the limit of %zu bytes",
                   field->start, SMALL_MESSAGE_BYTES);
    char *name = NEW(wire->model->arena, char, size + 1);
    wire_copy(wire, field->body.at, name, size);
    return without_nul(wire, name, size);
}

const char *wire_decoded_name(struct wire *wire, ProtobufCBinaryData text)
{
    return without_nul(wire, arena_text(wire->model->arena, text.data, text.len), text.len);
}

void wire_keep(struct wire *wire, struct kept *kept, const struct field *field)
{
    if (!kept->last || kept->last->offset + kept->last->size != field->start) {
        struct extent *extent = NEW(wire->model->arena, struct extent, 1);
        extent->offset = field->start;
        *(kept->last ? &kept->last->next : &kept->first) = extent;
        kept->last = extent;
    }
    kept->last->size += field->body.end - field->start;
}

void wire_pick_range(struct wire *wire, struct picked *picked, struct range range)
{
    uint64_t size = range.end - range.at;
    picked->too_large |= size > SMALL_MESSAGE_BYTES - picked->size;
    if (picked->too_large || !size)
        return;
    if (picked->size + size > picked->capacity) {
        picked->capacity = 2 * (picked->size + size) + 64;
        uint8_t *bytes = NEW(wire->model->scratch, uint8_t, picked->capacity);
        picked->bytes = picked->size ? memcpy(bytes, picked->bytes, picked->size) : bytes;
    }
    wire_copy(wire, range.at, picked->bytes + picked->size, size);
    picked->size += size;
}

void wire_pick(struct wire *wire, struct picked *picked, const struct field *field)
{
    wire_pick_range(wire, picked, (struct range){field->start, field->body.end});
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size, 1);
}

static void leave_to_the_arena(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

void *wire_decode(struct wire *wire, const struct picked *picked,
                  const ProtobufCMessageDescriptor *descriptor, uint64_t at)
{
    struct model *model = wire->model;
    if (picked->too_large)
        trap_raise(model->trap, STATUS_LIMIT,
                   "the %s at byte %" PRIu64 " is larger than the limit of %zu bytes",
                   descriptor->short_name, at, SMALL_MESSAGE_BYTES);
    ProtobufCAllocator allocator = {allocate, leave_to_the_arena, model->scratch};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, picked->size, picked->bytes);
    if (!message)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the model is corrupt: the %s at byte %" PRIu64 " cannot be decoded",
                   descriptor->short_name, at);
    return message;
}
