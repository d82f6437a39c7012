/* A PostgreSQL database that many threads use, through a few connections that come and go. */
#ifndef SERVER_STORE_POSTGRES_DATABASE_H
#define SERVER_STORE_POSTGRES_DATABASE_H

#include <pthread.h>

#include "server/store/postgres/link.h"

#define POSTGRES_LINKS_MAX 8

struct postgres {
    const char *url;
    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t returned;
    PGconn *idle[POSTGRES_LINKS_MAX];
    size_t idle_count, lent_count;
    struct error outage; /* What every statement fails with until resume_s. */
    double resume_s;
};

/* Creates or migrates the tables. Call postgres_fini after a failure too. */
MUST_CHECK enum status postgres_init(struct postgres *postgres, const char *url, struct error *err);

/* After STATUS_UNREACHABLE, a write may or may not take effect. */
MUST_CHECK enum status postgres_run(struct postgres *postgres, const struct statement *statement,
                                    struct error *err);

void postgres_fini(struct postgres *postgres);

#endif
