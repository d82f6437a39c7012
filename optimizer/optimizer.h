/* The core's front door: a model file in, a report and the bytes of the result out. */
#ifndef OPTIMIZER_OPTIMIZER_H
#define OPTIMIZER_OPTIMIZER_H

#include <stdatomic.h>

#include "optimizer/base/status.h"
#include "optimizer/inspection.h"
#include "optimizer/report.h"

#define DEFAULT_MEMORY_LIMIT_BYTES ((size_t)1 << 30)

/*
 * Finds the external data file that a model calls `location`, once per distinct location.
 * The descriptor stays the callee's, and must stay open for as long as the result is read.
 */
typedef enum status (*open_data_fn)(void *context, const char *location, int *fd,
                                    struct error *err);

/* Called on the thread that runs the job. `step` is "read", a pass's name or "write". */
typedef void (*progress_fn)(void *context, const char *step, uint64_t done, uint64_t total);

struct request {
    int model_fd; /* A regular file, read with pread. Borrowed until result_destroy. */
    struct options options;
    size_t memory_limit_bytes; /* 0 selects the default. */
    const atomic_bool *cancel; /* Optional, as are the callbacks. */
    open_data_fn open_data;
    progress_fn progress;
    void *context;
};

struct result;

MUST_CHECK enum status optimize(const struct request *request, struct result **result,
                                struct error *err);

/* Lives until result_destroy. after.size_bytes is the length of the optimized model. */
const struct report *result_report(const struct result *result);

/* Produces exactly `size` bytes of the optimized model, from `offset` on. */
MUST_CHECK enum status result_read(const struct result *result, uint64_t offset, void *buffer,
                                   size_t size, struct error *err);

/* Writes the whole optimized model at the descriptor's position. It may be a pipe. */
MUST_CHECK enum status result_write(const struct result *result, int fd, struct error *err);

/* Ignores the options. The result serves result_inspection and result_destroy only. */
MUST_CHECK enum status inspect(const struct request *request, struct result **result,
                               struct error *err);

/* Lives until result_destroy. */
const struct inspection *result_inspection(const struct result *result);

void result_destroy(struct result *result);

#endif
