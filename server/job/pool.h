/* Runs work on libuv's worker threads, for callers on any other thread. */
#ifndef SERVER_JOB_POOL_H
#define SERVER_JOB_POOL_H

#include "optimizer/api/request.h"

struct pool;

struct pool_work {
    enum status (*run)(void *context, struct error *err);
    void *context;
    atomic_bool *cancel;  /* It is set if the peer of `client_socket` hangs up. */
    int client_socket;    /* -1 for none. */
    double wait_s, run_s; /* Filled by pool_run. */
};

/* libuv has one set of workers for the process. Create the pool once, before any thread. */
MUST_CHECK enum status pool_create(unsigned workers, struct pool **pool, struct error *err);

/* Waits for the work to end. */
MUST_CHECK enum status pool_run(struct pool *pool, struct pool_work *work, struct error *err);

/* Lends the idle workers to any thread, until other work needs them. */
struct crew *pool_crew(struct pool *pool);

/* No work may be under way. */
void pool_destroy(struct pool *pool);

#endif
