/* A SQLite database in WAL mode that many threads use, one statement at a time. */
#ifndef SERVER_STORE_DATABASE_H
#define SERVER_STORE_DATABASE_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>
#include <sqlite3.h>

#include "optimizer/base/status.h"

struct connection {
    sqlite3 *handle;
    pthread_mutex_t lock;
};

/* Two connections, so that a read never waits for a write's fsync. */
struct database {
    struct connection reader, writer;
};

enum access {
    ACCESS_READ,
    ACCESS_WRITE,   /* Survives the death of the process. */
    ACCESS_DURABLE, /* Survives a power cut too. */
};

/* A NULL pointer binds SQL's NULL. */
struct parameter {
    enum { PARAMETER_END, PARAMETER_INTEGER, PARAMETER_TEXT, PARAMETER_BLOB, PARAMETER_JSON } type;
    int64_t number; /* Or the size of a blob. */
    const void *pointer;
};

#define SQL_INTEGER(value) ((struct parameter){PARAMETER_INTEGER, (value), NULL})
#define SQL_TEXT(text) ((struct parameter){PARAMETER_TEXT, 0, (text)})
#define SQL_BLOB(bytes, size) ((struct parameter){PARAMETER_BLOB, (int64_t)(size), (bytes)})
#define SQL_JSON(json) ((struct parameter){PARAMETER_JSON, 0, (json)})
#define SQL_PARAMETERS(...) ((const struct parameter[]){__VA_ARGS__, {PARAMETER_END, 0, NULL}})

/* A write's rows come before its commit, so they count only if database_run succeeds. */
typedef enum status (*row_fn)(void *context, sqlite3_stmt *row, struct error *err);

struct statement {
    enum access access;
    const char *sql;
    const struct parameter *parameters; /* Optional, as is on_row. */
    row_fn on_row;
    void *context;
};

/* Migration i takes the schema from version i to i + 1. Call database_fini after a failure too. */
MUST_CHECK enum status database_init(struct database *database, const char *path,
                                     const char *const *migrations, size_t migration_count,
                                     struct error *err);

MUST_CHECK enum status database_run(struct database *database, const struct statement *statement,
                                    struct error *err);

/* A row_fn that reads the first column into an int64_t. */
enum status database_read_integer(void *integer, sqlite3_stmt *row, struct error *err);

/* Takes a zeroed database too. */
void database_fini(struct database *database);

#endif
