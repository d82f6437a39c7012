#include "optimizer/io/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define ROOM_BYTES ((size_t)32 << 10)
#define BLOCK_BYTES ((size_t)1 << 20)

/* A span from this size on is worth a system call of its own. */
#define KERNEL_COPY_BYTES ((uint64_t)64 << 10)

/* The most that is copied between two looks at the cancel flag. */
#define STEP_BYTES ((uint64_t)64 << 20)

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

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
        *LIST_PUSH(plan->arena, &plan->pieces) = (struct piece){plan->size, blob};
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

static const struct piece *piece_at(const struct plan *plan, uint64_t offset)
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
    for (const struct piece *piece = piece_at(plan, offset); size; piece++) {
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

struct output {
    const struct plan *plan;
    int fd;
    uint64_t done;
    bool kernel_copies; /* Until it turns out not to, as across file systems or into a pipe. */
    uint8_t *block;
};

static bool is_for_the_kernel(const struct output *output, const struct piece *piece)
{
    return output->kernel_copies && blob_is_file(&piece->blob) &&
           piece->blob.size >= KERNEL_COPY_BYTES;
}

/* A failure is left for the plain path to meet again and report. */
static void copy_in_kernel(struct output *output, const struct piece *piece)
{
    uint64_t skip = output->done - piece->start;
    off_t from = (off_t)(piece->blob.offset + skip);
    size_t size = smaller(piece->blob.size - skip, STEP_BYTES);
    ssize_t copied = copy_file_range(piece->blob.fd, &from, output->fd, NULL, size, 0);
    if (copied > 0)
        output->done += (uint64_t)copied;
    else
        output->kernel_copies = false;
}

static enum status write_block(struct output *output, const struct piece *piece, struct error *err)
{
    uint64_t limit = smaller(output->plan->size, output->done + BLOCK_BYTES);
    uint64_t end = output->done;
    for (; end < limit && !is_for_the_kernel(output, piece); piece++)
        end = smaller(limit, piece->start + piece->blob.size);
    uint64_t start = output->done;
    enum status status = plan_read(output->plan, start, output->block, end - start, err);
    while (!status && output->done < end) {
        ssize_t written =
            write(output->fd, output->block + (output->done - start), end - output->done);
        if (written >= 0)
            output->done += (uint64_t)written;
        else if (errno != EINTR)
            status = error_from_errno(err, "write the result");
    }
    return status;
}

enum status plan_write(const struct plan *plan, int fd, const struct request *request,
                       struct error *err)
{
    struct output output = {plan, fd, 0, true, malloc(BLOCK_BYTES)};
    if (!output.block)
        return error_set(err, STATUS_INTERNAL, "the machine is out of memory");
    enum status status = STATUS_OK;
    while (!status && output.done < plan->size) {
        const struct piece *piece = piece_at(plan, output.done);
        if (request->cancel && atomic_load(request->cancel))
            status = error_set(err, STATUS_CANCELLED, "the job was cancelled");
        else if (is_for_the_kernel(&output, piece))
            copy_in_kernel(&output, piece);
        else
            status = write_block(&output, piece, err);
        if (request->progress)
            request->progress(request->context, "write", output.done, plan->size);
    }
    free(output.block);
    return status;
}
