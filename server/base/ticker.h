/* A thread that calls a function at once, and again after each pause. */
#ifndef SERVER_BASE_TICKER_H
#define SERVER_BASE_TICKER_H

#include <stdatomic.h>
#include <stdint.h>

#include "server/base/threads.h"

struct ticker {
    void (*tick)(void *context); /* NULL unless it runs. */
    void *context;
    int64_t pause_ms;        /* A tick may change it, for the pause that follows. */
    atomic_bool is_stopping; /* For a long tick to look at. */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopping;
};

MUST_CHECK enum status ticker_start(struct ticker *ticker, int64_t pause_ms,
                                    void (*tick)(void *context), void *context, struct error *err);

/* Waits for a tick that is under way. Takes a zeroed ticker too. */
void ticker_stop(struct ticker *ticker);

#endif
