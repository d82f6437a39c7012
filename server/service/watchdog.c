#include "server/service/watchdog.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "optimizer/base/clock.h"
#include "server/base/ticker.h"
#include "server/http/pace.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/service/wire.h"

#define LINGER_S 5
#define CHECK_INTERVAL_MS 1000

/* libmicrohttpd clears a connection's whole MiB for the next request, which makes it resident. */
#define STAYING_MAX 48

struct watch {
    LIST_ENTRY(watch) link;
    struct watchdog *watchdog;
    int socket; /* libmicrohttpd closes it only after it has notified us. */
    enum phase phase;
    double since_s, deadline_s;
    uint64_t acknowledged_bytes;
    bool was_slow, is_shut, may_stay;
};

struct watchdog {
    const struct config *config;
    struct ticker ticker;
    pthread_mutex_t lock; /* Guards what follows, and every watch. */
    LIST_HEAD(, watch) watches;
    uint64_t open, staying;    /* Watches that are not shut, and that may stay. */
    uint64_t evicted, refused; /* Since they were last logged. */
};

/* With the lock held. The connection's thread then finds it closed, and ends. */
static void shut(struct watch *watch)
{
    watch->watchdog->open -= !watch->is_shut;
    watch->is_shut = true;
    shutdown(watch->socket, SHUT_RDWR);
}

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
    shut(watch);
}

/* One line for many, as a flood of connections must not flood the log. */
static void log_crowding(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    json_int_t evicted = (json_int_t)watchdog->evicted;
    json_int_t refused = (json_int_t)watchdog->refused;
    watchdog->evicted = watchdog->refused = 0;
    pthread_mutex_unlock(&watchdog->lock);
    if (evicted || refused)
        log_event(refused ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, "connections_full",
                  json_pack("{sI sI}", "evicted", evicted, "refused", refused));
}

static void check_all(void *context)
{
    struct watchdog *watchdog = context;
    pthread_mutex_lock(&watchdog->lock);
    for (struct watch *at = LIST_FIRST(&watchdog->watches); at; at = LIST_NEXT(at, link))
        check(at, monotonic_s());
    pthread_mutex_unlock(&watchdog->lock);
    log_crowding(watchdog);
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
    watch->since_s = now_s;
    watch->deadline_s = phase == PHASE_LINGERING ? now_s + LINGER_S : pace_start(config, now_s);
    /* A connection may be idle for one timeout, and then take another for its headers. */
    if (phase == PHASE_HEADERS || phase == PHASE_RECEIVING || phase == PHASE_DISCARDING)
        watch->deadline_s += (double)config->idle_timeout_s;
}

static bool is_idle(const struct watch *watch)
{
    return !watch->is_shut && (watch->phase == PHASE_HEADERS || watch->phase == PHASE_DISCARDING ||
                               watch->phase == PHASE_LINGERING);
}

/* With the lock held. Closes the one that has been idle longest, or else the newcomer. */
static void make_room(struct watchdog *watchdog, struct watch *newcomer)
{
    struct watch *oldest = newcomer;
    for (struct watch *at = LIST_FIRST(&watchdog->watches); at; at = LIST_NEXT(at, link)) {
        if (is_idle(at) && (oldest == newcomer || at->since_s <= oldest->since_s))
            oldest = at;
    }
    shut(oldest);
    watchdog->evicted += oldest != newcomer;
    watchdog->refused += oldest == newcomer;
    metrics_connection_limit_met(oldest != newcomer);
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
    if (++watchdog->open > watchdog->config->max_connections)
        make_room(watchdog, watch);
    LIST_INSERT_HEAD(&watchdog->watches, watch, link);
    pthread_mutex_unlock(&watchdog->lock);
    metrics_connection_opened();
    return watch;
}

static void watch_destroy(struct watch *watch)
{
    pthread_mutex_lock(&watch->watchdog->lock);
    LIST_REMOVE(watch, link);
    watch->watchdog->open -= !watch->is_shut;
    watch->watchdog->staying -= watch->may_stay;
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

static struct watch *watch_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void watchdog_set_phase(struct MHD_Connection *connection, enum phase phase)
{
    struct watch *watch = watch_of(connection);
    if (!watch)
        return;
    pthread_mutex_lock(&watch->watchdog->lock);
    set_phase(watch, phase);
    pthread_mutex_unlock(&watch->watchdog->lock);
}

bool watchdog_lets_stay(struct MHD_Connection *connection)
{
    struct watch *watch = watch_of(connection);
    if (!watch)
        return false;
    struct watchdog *watchdog = watch->watchdog;
    pthread_mutex_lock(&watchdog->lock);
    if (!watch->may_stay && watchdog->staying < STAYING_MAX) {
        watch->may_stay = true;
        watchdog->staying++;
    }
    bool may_stay = watch->may_stay;
    pthread_mutex_unlock(&watchdog->lock);
    return may_stay;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    ticker_stop(&watchdog->ticker);
    log_crowding(watchdog);
    pthread_mutex_destroy(&watchdog->lock);
    free(watchdog);
}
