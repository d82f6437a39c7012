/*
 * Protobuf's wire format, written into a plan. A message's length comes before it, so the caller
 * makes the same calls twice: once to measure every nested message, and once to emit it.
 */
#ifndef OPTIMIZER_IO_ENCODER_H
#define OPTIMIZER_IO_ENCODER_H

#include "optimizer/io/plan.h"
#include "optimizer/io/wire.h"

struct encoder {
    struct model *model;
    struct plan *plan; /* NULL while measuring. */
    struct wire wire;
    uint64_t size;
    LIST(uint64_t) lengths; /* Of the nested messages, in the order in which they open. */
    size_t opened;
};

struct opening {
    size_t index;
    uint64_t start;
};

void put_varint(struct encoder *e, uint64_t number);
void put_tag(struct encoder *e, uint32_t field, enum wire_type type);
void put_blob(struct encoder *e, struct blob blob);

/* Whole fields. A NULL text is left out. */
void put_integer(struct encoder *e, uint32_t field, int64_t number);
void put_float(struct encoder *e, uint32_t field, float number);
void put_text(struct encoder *e, uint32_t field, const char *text);

/* Fields of the input file, as they stand there. */
void put_kept(struct encoder *e, const struct kept *kept);

struct opening open_message(struct encoder *e, uint32_t field);
void close_message(struct encoder *e, struct opening opening);

#endif
