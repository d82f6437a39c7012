#include "optimizer/io/encoder.h"

#include <string.h>

/* A kept stretch up to this size is copied now, since a read of its own would cost more. */
#define INLINE_BYTES 512

static void put_bytes(struct encoder *e, const void *bytes, size_t size)
{
    if (e->plan && size)
        memcpy(plan_add_bytes(e->plan, size), bytes, size);
    e->size += size;
}

void put_varint(struct encoder *e, uint64_t number)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    put_bytes(e, bytes, size);
}

void put_tag(struct encoder *e, uint32_t field, enum wire_type type)
{
    put_varint(e, (uint64_t)field << 3 | type);
}

void put_integer(struct encoder *e, uint32_t field, int64_t number)
{
    put_tag(e, field, WIRE_VARINT);
    put_varint(e, (uint64_t)number);
}

void put_float(struct encoder *e, uint32_t field, float number)
{
    put_tag(e, field, WIRE_FIXED32);
    put_bytes(e, &number, sizeof number);
}

void put_text(struct encoder *e, uint32_t field, const char *text)
{
    if (!text)
        return;
    size_t size = strlen(text);
    put_tag(e, field, WIRE_BYTES);
    put_varint(e, size);
    put_bytes(e, text, size);
}

void put_blob(struct encoder *e, struct blob blob)
{
    if (blob.bytes && blob.size <= INLINE_BYTES) {
        put_bytes(e, blob.bytes + blob.offset, blob.size);
        return;
    }
    if (e->plan && blob_is_file(&blob) && blob.fd == e->model->fd && blob.size <= INLINE_BYTES)
        wire_copy(&e->wire, blob.offset, plan_add_bytes(e->plan, blob.size), blob.size);
    else if (e->plan)
        plan_add_blob(e->plan, blob);
    e->size += blob.size;
}

void put_kept(struct encoder *e, const struct kept *kept)
{
    for (const struct extent *extent = kept->first; extent; extent = extent->next)
        put_blob(e, blob_of_file(e->model->fd, extent->offset, extent->size));
}

struct opening open_message(struct encoder *e, uint32_t field)
{
    put_tag(e, field, WIRE_BYTES);
    if (e->plan)
        put_varint(e, e->lengths.items[e->opened]);
    else
        *LIST_PUSH(e->model->scratch, &e->lengths) = 0;
    return (struct opening){e->opened++, e->size};
}

void close_message(struct encoder *e, struct opening opening)
{
    if (e->plan)
        return;
    e->lengths.items[opening.index] = e->size - opening.start;
    put_varint(e, e->size - opening.start);
}
