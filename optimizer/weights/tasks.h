/* Many small tasks that write to files, shared among the threads of the request's crew. */
#ifndef OPTIMIZER_WEIGHTS_TASKS_H
#define OPTIMIZER_WEIGHTS_TASKS_H

#include "optimizer/api/request.h"
#include "optimizer/base/trap.h"

/* Whom the tasks answer to. */
struct oversight {
    const struct request *request;
    const struct trap *trap; /* Its cancellation and its deadline count. It is never raised. */
    const char *step;        /* For the progress callback, as are the next two. */
    uint64_t done_bytes, total_bytes;
};

struct tasks {
    /* `buffer` is the thread's own. */
    enum status (*run)(const void *state, uint64_t index, uint8_t *buffer, struct error *err);
    const void *state;
    uint64_t count;
    uint64_t size_bytes; /* Of what they write together. */
    size_t buffer_bytes;
    bool in_order; /* One after another, on this thread. */
};

/* Stops at the first failure. It adds to `done_bytes`. */
MUST_CHECK enum status tasks_run(const struct tasks *tasks, struct oversight *oversight,
                                 struct error *err);

/* Writes at `offset`, or else at the descriptor's position, which `offset` then stands for. */
MUST_CHECK enum status task_write(int fd, bool at_offset, uint64_t offset, const uint8_t *bytes,
                                  size_t size, struct error *err);

#endif
