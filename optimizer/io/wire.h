/* A walk over protobuf's wire format in a file of any size. It steps over payloads unread. */
#ifndef OPTIMIZER_IO_WIRE_H
#define OPTIMIZER_IO_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "optimizer/io/fields.h"
#include "optimizer/ir/graph.h"

#define WINDOW_BYTES ((size_t)16 << 10)

/* No message beyond this size is decoded, and no name is longer. */
#define SMALL_MESSAGE_BYTES ((size_t)64 << 10)

struct wire {
    struct model *model;
    uint8_t *window;
    uint64_t window_offset;
    size_t window_size;
};

/* What is left of a message. */
struct range {
    uint64_t at, end;
};

struct field {
    uint32_t number;
    enum wire_type type;
    uint64_t start; /* Of the tag. */
    struct range body;
    uint64_t varint;
};

void wire_init(struct wire *wire, struct model *model, struct arena *arena);
void wire_copy(struct wire *wire, uint64_t offset, void *out, size_t size);
uint64_t wire_varint(struct wire *wire, struct range *range);

/* Takes the next field off the message; false at its end. A malformed one raises. */
bool wire_next(struct wire *wire, struct range *message, struct field *field);

/* Protobuf treats a known number with the wrong wire type as an unknown field. This gives 0. */
uint32_t field_of_bytes(const struct field *field);

/* A name in the job's arena. One that holds a NUL, or is too long, raises. */
const char *wire_name(struct wire *wire, const struct field *field);

void wire_keep(struct wire *wire, struct kept *kept, const struct field *field);

/* Fields picked from a message for protobuf-c to decode. They are in the scratch arena. */
struct picked {
    uint8_t *bytes;
    size_t size, capacity;
    bool too_large;
};

void wire_pick(struct wire *wire, struct picked *picked, const struct field *field);
void wire_pick_range(struct wire *wire, struct picked *picked, struct range range);

/* Decodes into the scratch arena, or raises. `at` is an offset for the message. */
void *wire_decode(struct wire *wire, const struct picked *picked,
                  const ProtobufCMessageDescriptor *descriptor, uint64_t at);

/* A decoded name in the job's arena, under wire_name()'s conditions. */
const char *wire_decoded_name(struct wire *wire, ProtobufCBinaryData text);

#endif
