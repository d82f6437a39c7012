/* Runs jobs on libuv's worker threads, for callers on any other thread. */
#ifndef SERVER_JOBS_POOL_H
#define SERVER_JOBS_POOL_H

#include "server/jobs/job.h"

#define POOL_WORKERS_MAX 128

struct pool;

/* libuv has one set of workers for the process. Create the pool once, before any thread. */
MUST_CHECK enum status pool_create(unsigned workers, struct pool **pool, struct error *err);

/* Waits for the job to end. The job is cancelled if the peer of `client_socket` hangs up. */
MUST_CHECK enum status pool_run(struct pool *pool, struct job *job, int client_socket,
                                struct error *err);

/* No pool_run may be under way. */
void pool_destroy(struct pool *pool);

#endif
