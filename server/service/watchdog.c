#include "server/service/watchdog.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "optimizer/base/clock.h"
#include "server/base/ticker.h"
#include "server/http/pace.h"
#include "server/monitor/metrics.h"
#include "server/service/wire.h"

#define LINGER_S 5
#define CHECK_INTERVAL_MS 1000

struct watch {
    LIST_ENTRY(watch) link;
    struct watchdog *watchdog;
    int socket; /* libmicrohttpd closes it only after it has notified us. */
    enum phase phase;
    double deadline_s;
    uint64_t acknowledged_bytes;
    bool was_slow;
};

struct watchdog {
    const struct config *config;
    struct ticker ticker;
    pthread_mutex_t lock; /* Guards what follows, and every watch. */
    LIST_HEAD(, watch) watches;
};

static void follow_download(struct watch *watch, double now_s)
{
    const struct config *config = watch->watchdog->config;
    struct wire_progress progress = wire_progress(watch->socket);
    uint64_t taken = progress.acknowledged_bytes - watch->acknowledged_bytes;
    watch->acknowledged_bytes = progress.acknowledged_bytes;
    /* A client that has all there is, as in a quiet stream of events, is not the slow side. */
    watch->deadline_s = progress.acknowledged_bytes >= progress.written_bytes
                            ? pace_start(config, now_s)
                            : pace_advance(config, watch->deadline_s, taken, now_s);
}

static void check(struct watch *watch, double now_s)
{
    if (watch->phase == PHASE_SENDING)
        follow_download(watch, now_s);
    if (watch->phase == PHASE_SERVING || now_s <= watch->deadline_s)
        return;
    watch->was_slow |= watch->phase != PHASE_LINGERING;
    shutdown(watch->socket, SHUT_RDWR);
}

static void check_all(void *context)
{
    struct watchdog *watchdog = context;
    pthread_mutex_lock(&watchdog->lock);
    for (struct watch *at = LIST_FIRST(&watchdog->watches); at; at = LIST_NEXT(at, link))
        check(at, monotonic_s());
    pthread_mutex_unlock(&watchdog->lock);
}

enum status watchdog_create(const struct config *config, struct watchdog **watchdog,
                            struct error *err)
{
    struct watchdog *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct watchdog){.config = config, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (ticker_start(&created->ticker, CHECK_INTERVAL_MS, check_all, created, err)) {
        free(created);
        return err->status;
    }
    *watchdog = created;
    return STATUS_OK;
}

static void set_phase(struct watch *watch, enum phase phase)
{
    const struct config *config = watch->watchdog->config;
    double now_s = monotonic_s();
    watch->phase = phase;
    watch->deadline_s = phase == PHASE_LINGERING ? now_s + LINGER_S : pace_start(config, now_s);
    /* A connection may be idle for one timeout, and then take another for its headers. */
    if (phase == PHASE_HEADERS || phase == PHASE_RECEIVING)
        watch->deadline_s += (double)config->idle_timeout_s;
}

static struct watch *watch_create(struct watchdog *watchdog, int socket)
{
    struct watch *watch = malloc(sizeof *watch);
    if (!watch) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    *watch = (struct watch){.watchdog = watchdog, .socket = socket};
    set_phase(watch, PHASE_HEADERS);
    pthread_mutex_lock(&watchdog->lock);
    LIST_INSERT_HEAD(&watchdog->watches, watch, link);
    pthread_mutex_unlock(&watchdog->lock);
    metrics_connection_opened();
    return watch;
}

static void watch_destroy(struct watch *watch)
{
    pthread_mutex_lock(&watch->watchdog->lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&watch->watchdog->lock);
    metrics_connection_closed(watch->was_slow);
    free(watch);
}

void watchdog_notify(void *context, struct MHD_Connection *connection, void **slot,
                     enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = watch_create(context, wire_socket(connection));
    else if (*slot)
        watch_destroy(*slot);
}

void watchdog_set_phase(struct MHD_Connection *connection, enum phase phase)
{
    struct watch *watch =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!watch)
        return;
    pthread_mutex_lock(&watch->watchdog->lock);
    set_phase(watch, phase);
    pthread_mutex_unlock(&watch->watchdog->lock);
}

void watchdog_destroy(struct watchdog *watchdog)
{
    ticker_stop(&watchdog->ticker);
    pthread_mutex_destroy(&watchdog->lock);
    free(watchdog);
}
