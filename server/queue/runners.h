/*
 * The threads that take queued jobs from the store and see them through. They start a job while
 * fewer than `workers` are at work, where one that waits for another process does not count. Each
 * lane has at most `workers` under way, so that no lane's waiting holds back another's jobs.
 */
#ifndef SERVER_QUEUE_RUNNERS_H
#define SERVER_QUEUE_RUNNERS_H

#include <time.h>

#include "server/job/job.h"
#include "server/store/store.h"

struct runners;

struct job_progress {
    char step[48]; /* Empty unless the job is running here and has told of its progress. */
    uint64_t done, total;
};

MUST_CHECK enum status runners_create(const struct config *config, const struct workplace *place,
                                      struct store *store, struct runners **runners,
                                      struct error *err);

/* Tells them that the store has a new job. */
void runners_wake(struct runners *runners);

/* Stops the work on a job that has been cancelled in the store. */
void runners_interrupt(struct runners *runners, const char *id);

struct job_progress runners_progress(struct runners *runners, const char *id);

/* Whether this process is running a stored job. */
bool runners_are_busy(struct runners *runners);

enum news { NEWS_SOME, NEWS_NONE, NEWS_CLOSED };

/* Waits until some job has changed since the call that set `seen`, which starts as 0. */
enum news runners_await_news(struct runners *runners, uint64_t *seen, struct timespec deadline);

/* They start no further job. */
void runners_close(struct runners *runners);

/* Interrupts the running jobs, and waits until they are queued again. */
void runners_stop(struct runners *runners);

/* Stops them and waits for them. */
void runners_destroy(struct runners *runners);

#endif
