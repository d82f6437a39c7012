#include "optimizer/weights/tasks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"

/*
 * The page cache takes memory in pieces of a write's size. Larger ones come from the free blocks
 * that a virtual machine hands back to its host, and took three times as long there.
 */
#define WRITE_BYTES ((uint64_t)128 << 10)

/* Below this, helpers cost more than they save. */
#define SHARED_BYTES ((uint64_t)8 << 20)

/* The most that the threads' buffers take together. */
#define BUFFERS_BYTES ((uint64_t)32 << 20)

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

struct run {
    const struct tasks *tasks;
    const struct oversight *oversight;
    atomic_uint_fast64_t next;
    atomic_uint helpers;
    atomic_bool failed;
    struct error *err; /* Set by the thread that sets `failed`. */
};

static void tell(const struct oversight *oversight, uint64_t more_bytes)
{
    const struct request *request = oversight->request;
    if (request->progress)
        request->progress(request->context, oversight->step, oversight->done_bytes + more_bytes,
                          oversight->total_bytes);
}

static enum status take_tasks(struct run *run, uint8_t *buffer, const atomic_bool *leave,
                              struct error *err)
{
    const struct tasks *tasks = run->tasks;
    while (!atomic_load(&run->failed) && !(leave && atomic_load(leave))) {
        uint64_t index = atomic_fetch_add(&run->next, 1);
        if (index >= tasks->count)
            break;
        if (trap_status(run->oversight->trap, err))
            return err->status;
        if (!leave)
            tell(run->oversight, tasks->size_bytes / tasks->count * index);
        if (tasks->run(tasks->state, index, buffer, err))
            return err->status;
    }
    return STATUS_OK;
}

/* Faulting a large one in, a small page at a time, takes as long as filling it. */
static uint8_t *buffer_create(size_t size)
{
    if (size < HUGE_PAGE_BYTES)
        return malloc(size);
    size += -size % HUGE_PAGE_BYTES;
    uint8_t *buffer = aligned_alloc(HUGE_PAGE_BYTES, size);
#ifdef MADV_HUGEPAGE
    if (buffer)
        madvise(buffer, size, MADV_HUGEPAGE);
#endif
    return buffer;
}

static void take_part(void *state, const atomic_bool *leave)
{
    struct run *run = state;
    size_t size = run->tasks->buffer_bytes;
    if (leave && (atomic_fetch_add(&run->helpers, 1) + 2) * size > BUFFERS_BYTES)
        return;
    struct error err;
    uint8_t *buffer = buffer_create(size);
    enum status status = buffer ? take_tasks(run, buffer, leave, &err) : error_no_memory(&err);
    if (status && !atomic_exchange(&run->failed, true))
        *run->err = err;
    free(buffer);
}

enum status tasks_run(const struct tasks *tasks, struct oversight *oversight, struct error *err)
{
    struct run run = {.tasks = tasks, .oversight = oversight, .err = err};
    struct crew *crew = oversight->request->crew;
    if (!tasks->count)
        return STATUS_OK;
    if (crew && !tasks->in_order && tasks->size_bytes >= SHARED_BYTES)
        crew->share(crew, take_part, &run);
    else
        take_part(&run, NULL);
    if (atomic_load(&run.failed))
        return err->status;
    oversight->done_bytes += tasks->size_bytes;
    tell(oversight, 0);
    return STATUS_OK;
}

enum status task_write(int fd, bool at_offset, uint64_t offset, const uint8_t *bytes, size_t size,
                       struct error *err)
{
    for (uint64_t end = offset + size; offset < end;) {
        size_t part = smaller(end - offset, WRITE_BYTES - offset % WRITE_BYTES);
        ssize_t written =
            at_offset ? pwrite(fd, bytes, part, (off_t)offset) : write(fd, bytes, part);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return error_from_errno(err, "write the result");
        bytes += written;
        offset += (uint64_t)written;
    }
    return STATUS_OK;
}
