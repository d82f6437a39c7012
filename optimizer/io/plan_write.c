/*
 * Writes a plan in blocks that are aligned in the output. Weights lie at odd offsets, where
 * copy_file_range fills the page cache in small pieces and takes half as long again as this does.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "optimizer/io/plan.h"

/* It stays in the processor's cache between the read and the write. */
#define BLOCK_BYTES ((uint64_t)512 << 10)

/* Below this, reserving costs more than it saves. */
#define LARGE_BYTES ((uint64_t)8 << 20)

struct output {
    const struct plan *plan;
    int fd;
    bool in_any_order; /* False for a pipe, and for a file that is appended to. */
    uint64_t start;    /* Where the plan begins in the file. */
    uint64_t block_bytes;
};

static enum status write_stretch(const struct output *output, uint64_t at, uint64_t end,
                                 uint8_t *block, struct error *err)
{
    if (plan_read(output->plan, at, block, end - at, err))
        return err->status;
    return task_write(output->fd, output->in_any_order, output->start + at, block, end - at, err);
}

/* It leaves out the pieces that the plan's stage writes. */
static enum status write_block(const void *state, uint64_t index, uint8_t *block, struct error *err)
{
    const struct output *output = state;
    const struct plan *plan = output->plan;
    uint64_t lead = output->start % output->block_bytes;
    uint64_t at = index ? index * output->block_bytes - lead : 0;
    uint64_t end = smaller(plan->size, (index + 1) * output->block_bytes - lead);
    const struct piece *last = plan_piece_at(plan, end - 1);
    for (const struct piece *piece = plan_piece_at(plan, at); piece <= last; piece++) {
        if (!piece->is_staged || !output->in_any_order)
            continue;
        if (at < piece->start && write_stretch(output, at, piece->start, block, err))
            return err->status;
        at = piece->start + piece->blob.size;
    }
    return at < end ? write_stretch(output, at, end, block, err) : STATUS_OK;
}

/* Reserved blocks are written faster. A failure is left for the writes to meet and report. */
static void reserve(struct output *output)
{
    struct stat info;
    off_t start = lseek(output->fd, 0, SEEK_CUR);
    if (start < 0 || fstat(output->fd, &info) != 0 || !S_ISREG(info.st_mode) ||
        fcntl(output->fd, F_GETFL) & O_APPEND)
        return;
    output->in_any_order = true;
    output->start = (uint64_t)start;
#ifdef FALLOC_FL_KEEP_SIZE
    fallocate(output->fd, FALLOC_FL_KEEP_SIZE, start, (off_t)output->plan->size);
#endif
}

enum status plan_write(const struct plan *plan, int fd, const struct request *request,
                       struct error *err)
{
    struct output output = {.plan = plan, .fd = fd};
    struct trap untimed = {.cancel = request->cancel};
    struct oversight oversight = {request, &untimed, "write", 0, plan->size};
    if (plan->size >= LARGE_BYTES)
        reserve(&output);
    if (output.in_any_order && stage_write(&plan->stage, fd, output.start, &oversight, err))
        return err->status;
    /* A pipe cannot take tiles out of order, so its blocks are long enough to hold whole ones. */
    uint64_t block = larger(BLOCK_BYTES, output.in_any_order ? 0 : plan->stage.buffer_bytes);
    output.block_bytes = block;
    struct tasks blocks = {.run = write_block,
                           .state = &output,
                           .count = (output.start % block + plan->size + block - 1) / block,
                           .size_bytes = plan->size - oversight.done_bytes,
                           .buffer_bytes = block,
                           .in_order = !output.in_any_order};
    if (tasks_run(&blocks, &oversight, err))
        return err->status;
    if (output.in_any_order && lseek(fd, (off_t)(output.start + plan->size), SEEK_SET) < 0)
        return error_from_errno(err, "write the result");
    return STATUS_OK;
}
