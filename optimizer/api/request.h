/* What a caller gives the core: a model, options, limits, and the means that the core lacks. */
#ifndef OPTIMIZER_API_REQUEST_H
#define OPTIMIZER_API_REQUEST_H

#include <stdatomic.h>

#include "optimizer/api/options.h"
#include "optimizer/api/probes.h"
#include "optimizer/base/status.h"

#define DEFAULT_MEMORY_LIMIT_BYTES ((size_t)1 << 30)
#define DEFAULT_DATA_NAME "model.onnx.data"

/*
 * Finds the external data file that a model calls `location`, once per distinct location.
 * The descriptor stays the callee's, and must stay open for as long as the result is read.
 */
typedef enum status (*open_data_fn)(void *context, const char *location, int *fd,
                                    struct error *err);

/* Says what the result calls its new data file, if it turns out to need one. */
typedef enum status (*name_data_fn)(void *context, const char **name, struct error *err);

/* Opens an empty file for reading and writing, which the result closes. */
typedef enum status (*open_spill_fn)(void *context, int *fd, struct error *err);

/* Called on the thread that called the core. `step` is "read", a pass, "scales", "weights" or
 * "write". */
typedef void (*progress_fn)(void *context, const char *step, uint64_t done, uint64_t total);

/* Past one of these a job fails with STATUS_LIMIT. 0 selects the default. */
struct limits {
    uint64_t memory_bytes; /* DEFAULT_MEMORY_LIMIT_BYTES */
    uint64_t nodes;        /* As many as the memory holds. */
    uint64_t nesting;      /* 32, which is also the most. */
    uint64_t time_ms;      /* None. It covers optimize() and inspect(), not the writing. */
    uint64_t
        spill_bytes; /* None. Weights that share their bytes can make far more than was sent. */
};

/* A file takes one write at a time, so more helpers would only wait. */
#define HELPERS_MAX 3

/* `leave` is NULL on the thread that asked for help. A helper returns soon after it is set. */
typedef void (*shared_work_fn)(void *state, const atomic_bool *leave);

/* The core starts no thread. A crew lends it those that are idle. */
struct crew {
    /* Runs `work` on this thread and on up to HELPERS_MAX others, and waits for all of them. */
    void (*share)(struct crew *crew, shared_work_fn work, void *state);
};

struct request {
    int model_fd; /* A regular file, read with pread. Borrowed until result_destroy. */
    struct options options;
    struct limits limits;
    /* The rest is optional. */
    bool probes;       /* See probes.h. */
    bool is_draft;     /* Nobody gets the result, so a plan's sites may be renamed. */
    bool only_digests; /* The core's own trials stop once the report has its digest. */
    const struct answers *statistics; /* Its file is borrowed until result_destroy. */
    const atomic_bool *cancel;
    struct crew *crew;
    open_data_fn open_data;
    name_data_fn name_data; /* Without it, DEFAULT_DATA_NAME. */
    /* With it, optimize() makes the costly weights. Without it, each write makes them again. */
    open_spill_fn open_spill;
    bool writes_once; /* Then it leaves to that write the weights that it can make in place. */
    progress_fn progress;
    void *context;
};

#endif
