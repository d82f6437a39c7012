#include "server/store/postgres/database.h"

#include "optimizer/base/clock.h"
#include "server/base/threads.h"
#include "server/store/postgres/schema.h"

#define LINK_WAIT_S 10

/* After a failure, those who wait fail at once, rather than each after a time-out of its own. */
#define OUTAGE_PAUSE_S 0.25

enum status postgres_init(struct postgres *postgres, const char *url, struct error *err)
{
    *postgres = (struct postgres){
        .url = url, .lock = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
    if (link_open(url, &postgres->idle[0], err))
        return err->status;
    postgres->idle_count = 1;
    return postgres_migrate(postgres->idle[0], err);
}

/* `link` stays NULL if the caller is to open one. */
static enum status borrow(struct postgres *postgres, PGconn **link, struct error *err)
{
    struct timespec deadline = deadline_after(LINK_WAIT_S);
    enum status status = STATUS_OK;
    pthread_mutex_lock(&postgres->lock);
    for (bool is_early = true; is_early && postgres->lent_count == POSTGRES_LINKS_MAX;)
        is_early = wait_before(&postgres->returned, &postgres->lock, deadline);
    if (monotonic_s() < postgres->resume_s) {
        *err = postgres->outage;
        status = STATUS_UNREACHABLE;
    } else if (postgres->lent_count == POSTGRES_LINKS_MAX) {
        status = error_set(err, STATUS_UNREACHABLE,
                           "cannot use the job database: every connection to it is busy");
    } else {
        postgres->lent_count++;
        if (postgres->idle_count)
            *link = postgres->idle[--postgres->idle_count];
    }
    pthread_mutex_unlock(&postgres->lock);
    return status;
}

/* Takes a link, or else the outage that it was lost to. */
static void give_back(struct postgres *postgres, PGconn *link, const struct error *outage)
{
    pthread_mutex_lock(&postgres->lock);
    postgres->lent_count--;
    if (link) {
        postgres->idle[postgres->idle_count++] = link;
        pthread_cond_signal(&postgres->returned);
    } else {
        /* The others lead to the same server, which a failover may have left silent. */
        while (postgres->idle_count)
            PQfinish(postgres->idle[--postgres->idle_count]);
        postgres->outage = *outage;
        postgres->resume_s = monotonic_s() + OUTAGE_PAUSE_S;
        pthread_cond_broadcast(&postgres->returned);
    }
    pthread_mutex_unlock(&postgres->lock);
}

enum status postgres_run(struct postgres *postgres, const struct statement *statement,
                         struct error *err)
{
    PGconn *link = NULL;
    enum status status = borrow(postgres, &link, err);
    if (status)
        return status;
    if (!link || !link_is_open(link)) {
        PQfinish(link);
        status = link_open(postgres->url, &link, err);
    }
    if (!status)
        status = link_run(link, statement, err);
    if (status == STATUS_UNREACHABLE) {
        PQfinish(link);
        link = NULL;
    }
    give_back(postgres, link, err);
    return status;
}

void postgres_fini(struct postgres *postgres)
{
    while (postgres->idle_count)
        PQfinish(postgres->idle[--postgres->idle_count]);
}
