/* One thread claims the callbacks that are due, and each is sent from a thread of its own. */
#include "server/queue/callbacks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/text.h"
#include "server/base/ticker.h"
#include "server/monitor/log.h"
#include "server/net/url.h"
#include "server/queue/callback_message.h"

#define SENDERS_MAX 32
#define SENDERS_PER_ORIGIN 4
#define STALL_MS 1000
#define HOLD_MS (2 * CALLBACK_LIMIT_MS)
#define HOUR_MS (INT64_C(3600) * 1000)
#define GAP_MAX_MS (4 * HOUR_MS)
#define DEFERRAL_MAX_MS (HOUR_MS / 12)
#define GIVE_UP_MS (72 * HOUR_MS)
#define POLL_MS 250
#define POLL_AFTER_FAILURE_MS 5000
#define NAP_MS 5
#define NEVER (-1)

struct sender {
    struct callbacks *callbacks;
    struct record record; /* None while the sender is free. */
    struct url url;
    int64_t started_ms;
    pthread_t thread;
    atomic_bool is_done;
};

struct callbacks {
    const struct config *config;
    struct store *store;
    struct callback_key key;
    struct ticker ticker;
    struct sender senders[SENDERS_MAX];
};

static int64_t at_most(int64_t value, int64_t limit)
{
    return value < limit ? value : limit;
}

/* Waiting as long again as the job has been over doubles the gaps, and needs no count of tries. */
static int64_t gap_ms(const struct sender *sender)
{
    int64_t first_ms = (int64_t)sender->callbacks->config->callback_retry_s * 1000;
    int64_t gap = at_most(record_now_ms() - sender->record.finished_ms, GAP_MAX_MS);
    gap = gap > first_ms ? gap : first_ms;
    return gap + monotonic_ms() % (gap / 10 + 1);
}

static void settle(const struct sender *sender, int64_t delay_ms)
{
    struct store *store = sender->callbacks->store;
    struct error err;
    if (store->ops->settle_callback(store, sender->record.id, delay_ms, &err))
        log_store_trouble(sender->record.id, &err);
}

/* Not the message, which has the path, where many receivers keep a secret. */
static void log_failure(const char *event, const char *id, const struct url *url, enum status cause,
                        int http_status)
{
    log_event(LOG_LEVEL_ERROR, event,
              json_pack("{ss so ss si}", "job_id", id, "origin", text_to_json(url->origin), "code",
                        status_code(cause), "status", http_status));
}

void callbacks_log_evicted(const struct record *record)
{
    struct url url;
    struct error err;
    if (url_init(&url, json_string_value(record->callback_url), &err))
        url.origin[0] = '\0';
    log_failure("callback_dropped", record->id, &url, STATUS_LIMIT, 0);
    url_fini(&url);
}

static int64_t delay_after_failure(const struct sender *sender, const struct net_response *response,
                                   const struct error *failure)
{
    bool gives_up =
        response->http_status == 410 || record_now_ms() - sender->record.finished_ms > GIVE_UP_MS;
    log_failure(gives_up ? "callback_dropped" : "callback_failed", sender->record.id, &sender->url,
                failure->status, (int)response->http_status);
    int64_t asked_ms = at_most(response->retry_after_s, GAP_MAX_MS / 1000) * 1000;
    int64_t delay_ms = gap_ms(sender);
    if (gives_up)
        return NEVER;
    return asked_ms > delay_ms ? asked_ms : delay_ms;
}

static void *send_one(void *context)
{
    struct sender *sender = context;
    const struct callbacks *callbacks = sender->callbacks;
    struct net_response response;
    struct error err;
    enum status status = callback_send(callbacks->config, &callbacks->key, &sender->record,
                                       &callbacks->ticker.is_stopping, &response, &err);
    /* After a 2xx it does not matter what became of the answer's body. */
    if (response.http_status / 100 == 2)
        settle(sender, NEVER);
    else
        settle(sender,
               status == STATUS_CANCELLED ? 0 : delay_after_failure(sender, &response, &err));
    net_response_fini(&response);
    atomic_store(&sender->is_done, true);
    return NULL;
}

static void release(struct sender *sender)
{
    record_fini(&sender->record);
    url_fini(&sender->url);
    atomic_store(&sender->is_done, false);
}

static struct sender *find_free_sender(struct callbacks *callbacks)
{
    for (size_t i = 0; i < SENDERS_MAX; i++) {
        struct sender *sender = &callbacks->senders[i];
        if (atomic_load(&sender->is_done)) {
            pthread_join(sender->thread, NULL);
            release(sender);
        }
        if (!record_exists(&sender->record))
            return sender;
    }
    return NULL;
}

/* False if the receiver has its share of the senders and has answered none of them for a while. */
static bool await_turn(const struct sender *next)
{
    for (;; usleep(NAP_MS * 1000)) {
        int busy = 0, stalled = 0;
        for (size_t i = 0; i < SENDERS_MAX; i++) {
            const struct sender *other = &next->callbacks->senders[i];
            if (other == next || !record_exists(&other->record) || atomic_load(&other->is_done) ||
                strcmp(other->url.origin, next->url.origin) != 0)
                continue;
            busy++;
            stalled += monotonic_ms() - other->started_ms > STALL_MS;
        }
        if (busy < SENDERS_PER_ORIGIN || stalled == busy)
            return busy < SENDERS_PER_ORIGIN;
    }
}

static void start(struct sender *sender)
{
    struct error err;
    if (url_init(&sender->url, json_string_value(sender->record.callback_url), &err) ||
        !await_turn(sender)) {
        settle(sender, at_most(gap_ms(sender), DEFERRAL_MAX_MS));
        release(sender);
        return;
    }
    sender->started_ms = monotonic_ms();
    if (thread_start(&sender->thread, send_one, sender, &err)) {
        log_store_trouble(sender->record.id, &err); /* It is due again when the hold ends. */
        release(sender);
    }
}

/* Returns how long to wait before the next look. */
static long dispatch_one(struct callbacks *callbacks)
{
    struct sender *sender = find_free_sender(callbacks);
    struct store *store = callbacks->store;
    struct error err;
    if (!sender)
        return NAP_MS;
    sender->callbacks = callbacks;
    if (store->ops->claim_callback(store, HOLD_MS, &sender->record, &err)) {
        log_store_trouble(NULL, &err);
        release(sender);
        return POLL_AFTER_FAILURE_MS;
    }
    if (!record_exists(&sender->record))
        return POLL_MS;
    start(sender);
    return 0;
}

static void dispatch(void *context)
{
    struct callbacks *callbacks = context;
    callbacks->ticker.pause_ms = dispatch_one(callbacks);
}

enum status callbacks_create(const struct config *config, struct store *store,
                             struct callbacks **callbacks, struct error *err)
{
    if (!config->callback_secret)
        return STATUS_OK;
    struct callbacks *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct callbacks){.config = config, .store = store};
    if (callback_key_parse(config->callback_secret, &created->key, err) ||
        ticker_start(&created->ticker, 0, dispatch, created, err)) {
        free(created);
        return err->status;
    }
    *callbacks = created;
    return STATUS_OK;
}

void callbacks_destroy(struct callbacks *callbacks)
{
    if (!callbacks)
        return;
    ticker_stop(&callbacks->ticker);
    for (size_t i = 0; i < SENDERS_MAX; i++) {
        if (record_exists(&callbacks->senders[i].record))
            pthread_join(callbacks->senders[i].thread, NULL);
        release(&callbacks->senders[i]);
    }
    free(callbacks);
}
