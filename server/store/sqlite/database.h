/* A SQLite database in WAL mode that many threads use, one statement at a time. */
#ifndef SERVER_STORE_SQLITE_DATABASE_H
#define SERVER_STORE_SQLITE_DATABASE_H

#include <pthread.h>

#include <sqlite3.h>

#include "server/store/schema.h"
#include "server/store/statement.h"

struct connection {
    sqlite3 *handle;
    pthread_mutex_t lock;
};

/* Two connections, so that a read never waits for a write's fsync. */
struct database {
    struct connection reader, writer;
};

/* Makes or migrates the tables. Call database_fini after a failure too. */
MUST_CHECK enum status database_init(struct database *database, const char *path,
                                     const struct schema *schema, struct error *err);

MUST_CHECK enum status database_run(struct database *database, const struct statement *statement,
                                    struct error *err);

/* Takes a zeroed database too. */
void database_fini(struct database *database);

#endif
