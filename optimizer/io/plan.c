#include "optimizer/io/plan.h"

#include "optimizer/base/bounds.h"

#define ROOM_BYTES ((size_t)32 << 10)

static bool continues(const struct blob *last, const struct blob *next)
{
    return last->fd == next->fd && last->bytes == next->bytes && last->recipe == next->recipe &&
           last->offset + last->size == next->offset;
}

void plan_add_blob(struct plan *plan, struct blob blob)
{
    struct piece *last = plan->pieces.count ? &plan->pieces.items[plan->pieces.count - 1] : NULL;
    if (last && continues(&last->blob, &blob))
        last->blob.size += blob.size;
    else if (blob.size)
        *LIST_PUSH(plan->arena, &plan->pieces) = (struct piece){.start = plan->size, .blob = blob};
    plan->size += blob.size;
}

uint8_t *plan_add_bytes(struct plan *plan, size_t size)
{
    if (!plan->room || size > plan->room_size - plan->room_used) {
        plan->room_size = size > ROOM_BYTES ? size : ROOM_BYTES;
        plan->room = NEW(plan->arena, uint8_t, plan->room_size);
        plan->room_used = 0;
    }
    plan_add_blob(plan, blob_slice(blob_of_bytes(plan->room, 0), plan->room_used, size));
    plan->room_used += size;
    return plan->room + plan->room_used - size;
}

const struct piece *plan_piece_at(const struct plan *plan, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = plan->pieces.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(plan->pieces.items[middle].start <= offset ? &low : &high) = middle;
    }
    return &plan->pieces.items[low];
}

enum status plan_read(const struct plan *plan, uint64_t offset, void *buffer, size_t size,
                      struct error *err)
{
    if (!size)
        return STATUS_OK;
    if (offset > plan->size || size > plan->size - offset)
        return error_set(err, STATUS_INTERNAL, "a read goes past the end of the result");
    uint8_t *out = buffer;
    for (const struct piece *piece = plan_piece_at(plan, offset); size; piece++) {
        size_t part = smaller(size, piece->start + piece->blob.size - offset);
        enum status status = blob_read(&piece->blob, offset - piece->start, out, part, err);
        if (status)
            return status;
        out += part;
        offset += part;
        size -= part;
    }
    return STATUS_OK;
}
