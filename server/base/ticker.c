#include "server/base/ticker.h"

static void *run_ticks(void *context)
{
    struct ticker *ticker = context;
    while (!atomic_load(&ticker->is_stopping)) {
        ticker->tick(ticker->context);
        struct timespec deadline = deadline_after_ms(ticker->pause_ms);
        pthread_mutex_lock(&ticker->lock);
        for (bool is_early = true; is_early && !atomic_load(&ticker->is_stopping);)
            is_early = wait_before(&ticker->stopping, &ticker->lock, deadline);
        pthread_mutex_unlock(&ticker->lock);
    }
    return NULL;
}

enum status ticker_start(struct ticker *ticker, int64_t pause_ms, void (*tick)(void *context),
                         void *context, struct error *err)
{
    *ticker = (struct ticker){.tick = tick,
                              .context = context,
                              .pause_ms = pause_ms,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .stopping = PTHREAD_COND_INITIALIZER};
    enum status status = thread_start(&ticker->thread, run_ticks, ticker, err);
    if (status)
        ticker->tick = NULL;
    return status;
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->tick)
        return;
    pthread_mutex_lock(&ticker->lock);
    atomic_store(&ticker->is_stopping, true);
    pthread_cond_signal(&ticker->stopping);
    pthread_mutex_unlock(&ticker->lock);
    pthread_join(ticker->thread, NULL);
    ticker->tick = NULL;
}
