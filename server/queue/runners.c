#include "server/queue/runners.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/ticker.h"
#include "server/config/role.h"
#include "server/monitor/log.h"
#include "server/queue/attempt.h"

/* Nobody announces that a postponed job is due, or that the store works again. */
#define RETRY_S 1

#define PROGRESS_INTERVAL_MS 100

/* How long an interrupted runner has to queue its job again by itself. */
#define HAND_BACK_S 2

struct runner {
    struct runners *all;
    pthread_t thread;
    struct attempt attempt;
    /* The lock guards these. While is_busy, others may read the attempt's id and cancel its job. */
    bool is_busy, is_waiting;
    struct record claim; /* The id and the counts of its job, as they were at the start. */
    enum lane lane;
    struct job_progress progress;
    int64_t announced_ms;
};

struct runners {
    struct workplace place;
    size_t workers;
    struct ticker renewals;
    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t work, news;
    uint64_t news_count;
    uint64_t changes; /* Counts submissions, cancellations and freed places. */
    bool is_claiming; /* One at a time, as each must know whether the last has a suspect. */
    bool has_lookout, is_closed, is_stopping;
    bool has_suspect; /* A job that runs alone. */
    size_t count;
    struct runner items[];
};

/* With the lock held. */
static void announce(struct runners *all)
{
    all->news_count++;
    pthread_cond_broadcast(&all->news);
}

/* With the lock held. */
static void offer_work(struct runners *all)
{
    all->changes++;
    pthread_cond_signal(&all->work);
}

static void note_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    struct runner *runner = context;
    int64_t now_ms = record_now_ms();
    pthread_mutex_lock(&runner->all->lock);
    runner->progress = (struct job_progress){.done = done, .total = total};
    snprintf(runner->progress.step, sizeof runner->progress.step, "%s", step);
    bool was_waiting = runner->is_waiting;
    runner->is_waiting = step_waits(step);
    if (runner->is_waiting && !was_waiting)
        offer_work(runner->all);
    /* A wait is long and silent, so no later call would make up for a missed one. */
    if (runner->is_waiting || llabs(now_ms - runner->announced_ms) >= PROGRESS_INTERVAL_MS) {
        runner->announced_ms = now_ms;
        announce(runner->all);
    }
    pthread_mutex_unlock(&runner->all->lock);
}

/* All zeros if it has no job. */
static struct record claim_of(struct runner *runner)
{
    pthread_mutex_lock(&runner->all->lock);
    struct record claim = runner->is_busy ? runner->claim : (struct record){0};
    pthread_mutex_unlock(&runner->all->lock);
    return claim;
}

/* Stops the work on a job that has been cancelled, or given to another worker. */
static void renew_lease(struct runner *runner)
{
    struct runners *all = runner->all;
    struct store *store = runner->attempt.store;
    struct record held = claim_of(runner);
    struct error err;
    enum status status = record_exists(&held) ? store->ops->renew(store, &held, &err) : STATUS_OK;
    /* Without an answer the work goes on, as the store will refuse the end of a job that is lost.
     */
    if (status && status != STATUS_CANCELLED)
        log_store_trouble(held.id, &err);
    if (status != STATUS_CANCELLED)
        return;
    pthread_mutex_lock(&all->lock);
    if (runner->is_busy && strcmp(runner->claim.id, held.id) == 0 &&
        runner->claim.attempt == held.attempt)
        atomic_store(&runner->attempt.job.cancel, true);
    pthread_mutex_unlock(&all->lock);
}

static void renew_leases(void *context)
{
    struct runners *all = context;
    for (size_t i = 0; i < all->count; i++)
        renew_lease(&all->items[i]);
}

/* A second search would only wait for the first, while another replica could run it. */
static size_t lane_width(enum lane lane, size_t workers)
{
    return lane == LANE_SEARCHING ? 1 : workers;
}

/* With the lock held. The LANE_BITs from which a job may start. */
static unsigned open_lanes(const struct runners *all)
{
    size_t working = 0;
    size_t under_way[LANE_COUNT] = {0};
    for (const struct runner *runner = all->items; runner < all->items + all->count; runner++) {
        working += runner->is_busy && !runner->is_waiting;
        under_way[runner->lane] += runner->is_busy;
    }
    unsigned lanes = 0;
    for (enum lane lane = 0; lane < LANE_COUNT && working < all->workers; lane++)
        lanes |= under_way[lane] < lane_width(lane, all->workers) ? LANE_BIT(lane) : 0;
    return lanes;
}

/*
 * A job that saw a crash runs alone, so that it takes no other with it. A search would hold the
 * others back for too long, so it does that only on its last try.
 */
static bool runs_alone(const struct record *record)
{
    return record->crashes >= (record_lane(record) == LANE_SEARCHING ? STORE_CRASHES_MAX - 1 : 1);
}

/* With the lock held. It lets go meanwhile, as the store may be slow to answer. */
static void try_claim(struct runner *runner, unsigned lanes)
{
    struct runners *all = runner->all;
    struct attempt *attempt = &runner->attempt;
    struct error err;
    all->is_claiming = true;
    pthread_mutex_unlock(&all->lock);
    if (attempt->store->ops->claim(attempt->store, lanes, &attempt->record, &err))
        log_store_trouble(NULL, &err);
    pthread_mutex_lock(&all->lock);
    all->is_claiming = false;
    if (all->is_stopping)
        announce(all);
    if (!record_exists(&attempt->record))
        return;
    job_init(&attempt->job);
    atomic_store(&attempt->job.cancel, all->is_stopping);
    attempt->job.place = all->place;
    attempt->job.progress = note_progress;
    attempt->job.progress_context = runner;
    runner->claim = (struct record){.attempt = attempt->record.attempt,
                                    .excused = attempt->record.excused,
                                    .crashes = attempt->record.crashes};
    memcpy(runner->claim.id, attempt->record.id, sizeof runner->claim.id);
    runner->is_busy = true;
    runner->is_waiting = false;
    runner->lane = record_lane(&attempt->record);
    runner->progress = (struct job_progress){0};
    all->has_suspect = runs_alone(&attempt->record);
    announce(all);
    pthread_cond_signal(&all->work); /* There may be more. */
}

/* With the lock held. One idle runner looks into the store now and then, and wakes the next. */
static void wait_for_work(struct runners *all)
{
    if (all->has_lookout) {
        pthread_cond_wait(&all->work, &all->lock);
        return;
    }
    all->has_lookout = true;
    wait_before(&all->work, &all->lock, deadline_after(RETRY_S));
    all->has_lookout = false;
}

static bool await_job(struct runner *runner)
{
    struct runners *all = runner->all;
    bool may_be_cancelled = false;
    pthread_mutex_lock(&all->lock);
    while (!all->is_closed && !runner->is_busy) {
        uint64_t changes = all->changes;
        unsigned lanes = all->has_suspect || all->is_claiming ? 0 : open_lanes(all);
        if (lanes)
            try_claim(runner, lanes);
        /* A submission or cancellation during the claim has found nobody to tell. */
        may_be_cancelled = changes != all->changes;
        if (!runner->is_busy && !may_be_cancelled && !all->is_closed)
            wait_for_work(all);
    }
    pthread_mutex_unlock(&all->lock);
    if (may_be_cancelled)
        renew_lease(runner);
    return runner->is_busy;
}

/* False if the service is stopping. */
static bool pause_before_retry(struct runners *all)
{
    struct timespec deadline = deadline_after(RETRY_S);
    pthread_mutex_lock(&all->lock);
    for (bool is_early = true; is_early && !all->is_stopping;)
        is_early = wait_before(&all->news, &all->lock, deadline);
    bool goes_on = !all->is_stopping;
    pthread_mutex_unlock(&all->lock);
    return goes_on;
}

/* It insists, because a job that is left as running would wait for the next start. */
static void queue_again(struct runner *runner)
{
    const struct attempt *attempt = &runner->attempt;
    struct error err;
    while (
        attempt->store->ops->release(attempt->store, &attempt->record, attempt->delay_ms, &err)) {
        log_store_trouble(attempt->record.id, &err);
        if (!pause_before_retry(runner->all))
            return;
    }
}

static void *run_jobs(void *context)
{
    struct runner *runner = context;
    struct runners *all = runner->all;
    while (await_job(runner)) {
        bool is_suspect = runs_alone(&runner->attempt.record);
        if (!attempt_run(&runner->attempt))
            queue_again(runner);
        pthread_mutex_lock(&all->lock);
        runner->is_busy = false;
        if (is_suspect)
            all->has_suspect = false;
        all->changes++;
        announce(all);
        pthread_mutex_unlock(&all->lock);
        job_fini(&runner->attempt.job);
        record_fini(&runner->attempt.record);
    }
    return NULL;
}

/* The lock is held because each runner looks at all the others. */
static enum status start_threads(struct runners *all, size_t count, const struct config *config,
                                 struct store *store, struct error *err)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&all->lock);
    while (!status && all->count < count) {
        struct runner *runner = &all->items[all->count];
        *runner = (struct runner){.all = all, .attempt = {.config = config, .store = store}};
        status = thread_start(&runner->thread, run_jobs, runner, err);
        all->count += !status;
    }
    pthread_mutex_unlock(&all->lock);
    return status;
}

enum status runners_create(const struct config *config, const struct workplace *place,
                           struct store *store, struct runners **runners, struct error *err)
{
    size_t count = 0;
    for (enum lane lane = 0; role_runs_jobs(config) && lane < LANE_COUNT; lane++)
        count += lane_width(lane, config->workers);
    struct runners *all = malloc(sizeof *all + count * sizeof all->items[0]);
    if (!all)
        return error_no_memory(err);
    *all = (struct runners){.place = *place,
                            .workers = config->workers,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .work = PTHREAD_COND_INITIALIZER,
                            .news = PTHREAD_COND_INITIALIZER,
                            .news_count = 1};
    if (start_threads(all, count, config, store, err)) {
        runners_destroy(all);
        return err->status;
    }
    if (store_is_shared(store) &&
        ticker_start(&all->renewals, store->lease_ms / STORE_RENEWALS_PER_LEASE, renew_leases, all,
                     err)) {
        runners_destroy(all);
        return err->status;
    }
    *runners = all;
    return STATUS_OK;
}

void runners_wake(struct runners *runners)
{
    pthread_mutex_lock(&runners->lock);
    offer_work(runners);
    pthread_mutex_unlock(&runners->lock);
}

/* With the lock held. */
static struct runner *find_runner(struct runners *all, const char *id)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].is_busy && strcmp(all->items[i].attempt.record.id, id) == 0)
            return &all->items[i];
    }
    return NULL;
}

void runners_interrupt(struct runners *runners, const char *id)
{
    pthread_mutex_lock(&runners->lock);
    runners->changes++;
    struct runner *runner = find_runner(runners, id);
    if (runner)
        atomic_store(&runner->attempt.job.cancel, true);
    announce(runners);
    pthread_mutex_unlock(&runners->lock);
}

struct job_progress runners_progress(struct runners *runners, const char *id)
{
    pthread_mutex_lock(&runners->lock);
    const struct runner *runner = find_runner(runners, id);
    struct job_progress progress = runner ? runner->progress : (struct job_progress){0};
    pthread_mutex_unlock(&runners->lock);
    return progress;
}

/* With the lock held. */
static bool is_any_busy(const struct runners *all)
{
    bool is_busy = all->is_claiming;
    for (size_t i = 0; i < all->count; i++)
        is_busy = is_busy || all->items[i].is_busy;
    return is_busy;
}

bool runners_are_busy(struct runners *runners)
{
    pthread_mutex_lock(&runners->lock);
    bool is_busy = is_any_busy(runners);
    pthread_mutex_unlock(&runners->lock);
    return is_busy;
}

enum news runners_await_news(struct runners *runners, uint64_t *seen, struct timespec deadline)
{
    pthread_mutex_lock(&runners->lock);
    for (bool is_early = true; is_early && !runners->is_closed && *seen == runners->news_count;)
        is_early = wait_before(&runners->news, &runners->lock, deadline);
    enum news news = *seen == runners->news_count ? NEWS_NONE : NEWS_SOME;
    if (runners->is_closed && *seen)
        news = NEWS_CLOSED;
    *seen = runners->news_count;
    pthread_mutex_unlock(&runners->lock);
    return news;
}

void runners_close(struct runners *runners)
{
    pthread_mutex_lock(&runners->lock);
    runners->is_closed = true;
    pthread_cond_broadcast(&runners->work);
    announce(runners);
    pthread_mutex_unlock(&runners->lock);
}

/*
 * For a runner that waits for a server or a disk. The process may end before it wakes, which would
 * count as a crash. If it does wake, the store ignores it, as its attempt is no longer running.
 */
static void hand_back(struct runner *runner)
{
    struct store *store = runner->attempt.store;
    struct record held = claim_of(runner);
    struct error err;
    held.excused++;
    if (record_exists(&held) && store->ops->release(store, &held, 0, &err))
        log_store_trouble(held.id, &err);
}

void runners_stop(struct runners *runners)
{
    runners_close(runners);
    struct timespec deadline = deadline_after(HAND_BACK_S);
    pthread_mutex_lock(&runners->lock);
    bool is_first = !runners->is_stopping;
    runners->is_stopping = true;
    for (size_t i = 0; i < runners->count; i++) {
        if (runners->items[i].is_busy)
            atomic_store(&runners->items[i].attempt.job.cancel, true);
    }
    announce(runners);
    for (bool is_early = is_first; is_early && is_any_busy(runners);)
        is_early = wait_before(&runners->news, &runners->lock, deadline);
    pthread_mutex_unlock(&runners->lock);
    for (size_t i = 0; is_first && i < runners->count; i++)
        hand_back(&runners->items[i]);
}

void runners_destroy(struct runners *runners)
{
    runners_stop(runners);
    for (size_t i = 0; i < runners->count; i++)
        pthread_join(runners->items[i].thread, NULL);
    ticker_stop(&runners->renewals);
    free(runners);
}
