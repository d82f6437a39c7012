#include "server/queue/retention.h"

#include <stdlib.h>

#include "server/base/ticker.h"
#include "server/monitor/log.h"
#include "server/queue/callbacks.h"

#define PERIOD_S 1
#define PERIOD_AFTER_FAILURE_S 30

struct retention {
    const struct config *config;
    struct store *store;
    struct ticker ticker;
};

/* Returns how long to wait before the next look. */
static int expire_one(const struct retention *retention)
{
    struct store *store = retention->store;
    int64_t now_ms = record_now_ms();
    uint64_t age_s = retention->config->retention_s;
    int64_t before_ms = age_s < (uint64_t)now_ms / 1000 ? now_ms - (int64_t)age_s * 1000 : 0;
    struct record removed;
    struct error err;
    if (store->ops->expire_one(store, before_ms, retention->config->retention_bytes, &removed,
                               &err)) {
        log_store_trouble(NULL, &err);
        return PERIOD_AFTER_FAILURE_S;
    }
    if (removed.owes_callback)
        callbacks_log_evicted(&removed);
    int pause_s = record_exists(&removed) ? 0 : PERIOD_S;
    record_fini(&removed);
    return pause_s;
}

static void expire_jobs(void *context)
{
    struct retention *retention = context;
    retention->ticker.pause_ms = INT64_C(1000) * expire_one(retention);
}

enum status retention_create(const struct config *config, struct store *store,
                             struct retention **retention, struct error *err)
{
    struct retention *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct retention){.config = config, .store = store};
    if (ticker_start(&created->ticker, 0, expire_jobs, created, err)) {
        free(created);
        return err->status;
    }
    *retention = created;
    return STATUS_OK;
}

void retention_destroy(struct retention *retention)
{
    ticker_stop(&retention->ticker);
    free(retention);
}
