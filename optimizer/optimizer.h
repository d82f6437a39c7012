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

/* Past one of these a job fails with STATUS_LIMIT. 0 selects the default. */
struct limits {
    uint64_t memory_bytes; /* DEFAULT_MEMORY_LIMIT_BYTES */
    uint64_t nodes;        /* As many as the memory holds. */
    uint64_t nesting;      /* 32, which is also the most. */
    uint64_t time_ms;      /* None. It covers optimize() and inspect(), not the writing. */
    unsigned writers;      /* 1. So many threads may share result_write; it fails nothing. */
};

#define DEFAULT_DATA_NAME "model.onnx.data"

struct request {
    int model_fd; /* A regular file, read with pread. Borrowed until result_destroy. */
    struct options options;
    struct limits limits;
    const char *data_name; /* What the result calls its new data file; DEFAULT_DATA_NAME if NULL. */
    const atomic_bool *cancel; /* Optional, as are the callbacks. */
    open_data_fn open_data;
    progress_fn progress;
    void *context;
};

struct result;

MUST_CHECK enum status optimize(const struct request *request, struct result **result,
                                struct error *err);

/* Lives until result_destroy. after.size_bytes counts both files of the result. */
const struct report *result_report(const struct result *result);

enum result_file { RESULT_MODEL, RESULT_DATA };

/* 0 for RESULT_DATA if the result has no new data file. */
uint64_t result_size(const struct result *result, enum result_file file);

/* Produces exactly `size` bytes of the file, from `offset` on. */
MUST_CHECK enum status result_read(const struct result *result, enum result_file file,
                                   uint64_t offset, void *buffer, size_t size, struct error *err);

/* Writes the whole file at the descriptor's position. It may be a pipe. */
MUST_CHECK enum status result_write(const struct result *result, enum result_file file, int fd,
                                    struct error *err);

/* Ignores the options. The result serves result_inspection and result_destroy only. */
MUST_CHECK enum status inspect(const struct request *request, struct result **result,
                               struct error *err);

/* Lives until result_destroy. */
const struct inspection *result_inspection(const struct result *result);

void result_destroy(struct result *result);

#endif
