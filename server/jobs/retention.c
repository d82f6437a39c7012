#include "server/jobs/retention.h"

#include <stdlib.h>

#include "server/base/errors.h"
#include "server/jobs/outcome.h"
#include "server/jobs/waiting.h"

#define PERIOD_S 1
#define PERIOD_AFTER_FAILURE_S 30

struct retention {
    const struct config *config;
    struct store *store;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopping;
    bool is_stopping;
};

/* Returns how long to wait before the next look. */
static int expire_one(const struct retention *retention)
{
    struct store *store = retention->store;
    int64_t now_ms = record_now_ms();
    uint64_t age_s = retention->config->retention_s;
    int64_t before_ms = age_s < (uint64_t)now_ms / 1000 ? now_ms - (int64_t)age_s * 1000 : 0;
    bool removed;
    struct error err;
    if (!store->ops->expire_one(store, before_ms, retention->config->retention_bytes, &removed,
                                &err))
        return removed ? 0 : PERIOD_S;
    outcome_log_trouble(NULL, &err);
    return PERIOD_AFTER_FAILURE_S;
}

static void *expire_jobs(void *context)
{
    struct retention *retention = context;
    for (bool is_stopping = false; !is_stopping;) {
        int pause_s = expire_one(retention);
        pthread_mutex_lock(&retention->lock);
        if (pause_s && !retention->is_stopping)
            wait_before(&retention->stopping, &retention->lock, deadline_after(pause_s));
        is_stopping = retention->is_stopping;
        pthread_mutex_unlock(&retention->lock);
    }
    return NULL;
}

enum status retention_create(const struct config *config, struct store *store,
                             struct retention **retention, struct error *err)
{
    struct retention *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct retention){.config = config,
                                  .store = store,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .stopping = PTHREAD_COND_INITIALIZER};
    if (thread_start(&created->thread, expire_jobs, created, err)) {
        free(created);
        return err->status;
    }
    *retention = created;
    return STATUS_OK;
}

void retention_destroy(struct retention *retention)
{
    pthread_mutex_lock(&retention->lock);
    retention->is_stopping = true;
    pthread_cond_signal(&retention->stopping);
    pthread_mutex_unlock(&retention->lock);
    pthread_join(retention->thread, NULL);
    free(retention);
}
