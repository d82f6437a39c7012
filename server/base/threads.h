/* Starting a thread, and waiting with a deadline. */
#ifndef SERVER_BASE_THREADS_H
#define SERVER_BASE_THREADS_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "optimizer/base/status.h"

/* Only glibc can wait by the monotonic clock on any condition. */
#ifdef __GLIBC__
#define DEADLINE_CLOCK CLOCK_MONOTONIC
#else
#define DEADLINE_CLOCK CLOCK_REALTIME
#endif

static inline struct timespec deadline_after_ms(int64_t delay_ms)
{
    struct timespec now;
    clock_gettime(DEADLINE_CLOCK, &now);
    int64_t nanoseconds = now.tv_nsec + delay_ms % 1000 * 1000000;
    return (struct timespec){now.tv_sec + delay_ms / 1000 + nanoseconds / 1000000000,
                             nanoseconds % 1000000000};
}

static inline struct timespec deadline_after(int seconds)
{
    return deadline_after_ms((int64_t)seconds * 1000);
}

/* False once the deadline has passed. */
static inline bool wait_before(pthread_cond_t *condition, pthread_mutex_t *lock,
                               struct timespec deadline)
{
#ifdef __GLIBC__
    return pthread_cond_clockwait(condition, lock, DEADLINE_CLOCK, &deadline) == 0;
#else
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
#endif
}

static inline enum status thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                                       struct error *err)
{
    int failure = pthread_create(thread, NULL, run, context);
    errno = failure;
    return failure ? error_from_errno(err, "start a thread") : STATUS_OK;
}

#endif
