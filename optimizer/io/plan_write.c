/*
 * Writes a plan in blocks that are aligned in the output. Weights lie at odd offsets, where
 * copy_file_range fills the page cache in small pieces and takes half as long again as this does.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/base/smaller.h"
#include "optimizer/io/plan.h"

/* It stays in the processor's cache between the read and the write. */
#define BLOCK_BYTES ((uint64_t)512 << 10)

/*
 * The page cache takes memory in pieces of a write's size. Larger ones come from the free blocks
 * that a virtual machine hands back to its host, and took three times as long there.
 */
#define WRITE_BYTES ((uint64_t)128 << 10)

/* Below this, threads and reserving cost more than they save. */
#define LARGE_BYTES ((uint64_t)8 << 20)

/* A file takes one write at a time, so further threads only help to compute blocks. */
#define MAX_WRITERS 4

struct output {
    const struct plan *plan;
    const struct request *request;
    int fd;
    bool in_any_order; /* False for a pipe, and for a file that is appended to. */
    uint64_t start;    /* Where the plan begins in the file. */
    atomic_uint_fast64_t next_block;
    atomic_bool failed;
    struct error *err; /* Set by the thread that sets `failed`. */
};

static enum status put(const struct output *output, const uint8_t *bytes, uint64_t at, uint64_t end,
                       struct error *err)
{
    while (at < end) {
        size_t size = smaller(end - at, WRITE_BYTES - at % WRITE_BYTES);
        ssize_t written = output->in_any_order ? pwrite(output->fd, bytes, size, (off_t)at)
                                               : write(output->fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return error_from_errno(err, "write the result");
        bytes += written;
        at += (uint64_t)written;
    }
    return STATUS_OK;
}

static enum status write_blocks(struct output *output, uint8_t *block, progress_fn progress,
                                struct error *err)
{
    const struct request *request = output->request;
    uint64_t start = output->start;
    uint64_t last = start + output->plan->size;
    while (!atomic_load(&output->failed)) {
        uint64_t edge = atomic_fetch_add(&output->next_block, 1) * BLOCK_BYTES;
        if (edge >= last)
            break;
        uint64_t at = edge < start ? start : edge;
        uint64_t end = smaller(last, edge + BLOCK_BYTES);
        if (request->cancel && atomic_load(request->cancel))
            return error_set(err, STATUS_CANCELLED, "the job was cancelled");
        if (progress)
            progress(request->context, "write", at - start, output->plan->size);
        if (plan_read(output->plan, at - start, block, end - at, err) ||
            put(output, block, at, end, err))
            return err->status;
    }
    return STATUS_OK;
}

static void take_part(struct output *output, progress_fn progress)
{
    struct error err;
    uint8_t *block = malloc(BLOCK_BYTES);
    enum status status = block ? write_blocks(output, block, progress, &err)
                               : error_set(&err, STATUS_INTERNAL, "the machine is out of memory");
    if (status && !atomic_exchange(&output->failed, true))
        *output->err = err;
    free(block);
}

static void *run_helper(void *output)
{
    take_part(output, NULL);
    return NULL;
}

/* A thread that cannot be started leaves its share to the others. */
static void share_work(struct output *output, unsigned writers)
{
    pthread_t helpers[MAX_WRITERS - 1];
    unsigned count = 0;
    while (count + 1 < writers && count < COUNT_OF(helpers) &&
           pthread_create(&helpers[count], NULL, run_helper, output) == 0)
        count++;
    take_part(output, output->request->progress);
    while (count)
        pthread_join(helpers[--count], NULL);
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
    atomic_store(&output->next_block, output->start / BLOCK_BYTES);
    fallocate(output->fd, FALLOC_FL_KEEP_SIZE, start, (off_t)output->plan->size);
}

enum status plan_write(const struct plan *plan, int fd, const struct request *request,
                       struct error *err)
{
    struct output output = {.plan = plan, .request = request, .fd = fd, .err = err};
    if (plan->size >= LARGE_BYTES)
        reserve(&output);
    share_work(&output, output.in_any_order ? request->limits.writers : 1);
    if (atomic_load(&output.failed))
        return err->status;
    if (output.in_any_order && lseek(fd, (off_t)(output.start + plan->size), SEEK_SET) < 0)
        return error_from_errno(err, "write the result");
    if (request->progress)
        request->progress(request->context, "write", plan->size, plan->size);
    return STATUS_OK;
}
