/* A SQLite database in WAL mode that many threads use, one statement at a time. */
#ifndef SERVER_STORE_SQLITE_DATABASE_H
#define SERVER_STORE_SQLITE_DATABASE_H

#include <pthread.h>
#include <stdbool.h>

#include <sqlite3.h>

#include "server/store/schema.h"
#include "server/store/statement.h"

struct connection {
    sqlite3 *handle;
    pthread_mutex_t lock;
};

/* Three connections, so that a read waits for neither a write's fsync nor a list. */
struct database {
    struct connection reader, lister, writer;
};

struct usage {
    uint64_t live_bytes, spare_bytes; /* Of the pages that are in use, and of the others. */
    bool moves_pages;                 /* If not, it shrinks only by being written anew. */
};

/* Makes or migrates the tables. Call database_fini after a failure too. */
MUST_CHECK enum status database_init(struct database *database, const char *path,
                                     const struct schema *schema, struct error *err);

MUST_CHECK enum status database_run(struct database *database, const struct statement *statement,
                                    struct error *err);

/* Leaves all zeros if it fails. */
MUST_CHECK enum status database_measure(struct database *database, struct usage *usage,
                                        struct error *err);

/* Whether it has pages to give back to the disk, and can do so within that much room. */
bool database_can_shrink(const struct usage *usage, uint64_t room_bytes);

/* These give back what they can. A failure changes nothing, so they report none. */
void database_shrink(struct database *database, const struct usage *usage, uint64_t room_bytes);
void database_trim_log(struct database *database);

/* Takes a zeroed database too. */
void database_fini(struct database *database);

#endif
