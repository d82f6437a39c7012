/*
 * One SQL statement, which is its own transaction, for SQLite and PostgreSQL alike. Parameters are
 * written ? or ?N, and now_ms() reads the database's clock.
 */
#ifndef SERVER_STORE_STATEMENT_H
#define SERVER_STORE_STATEMENT_H

#include <stdint.h>
#include <stdlib.h>

#include <jansson.h>

#include "optimizer/base/status.h"

enum access {
    ACCESS_READ,
    ACCESS_LIST,    /* A read that may take long, and that no other read waits for. */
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

#define ROW_CELLS_MAX 24

/* Numbers come as text. A NUL follows the bytes, which are NULL for SQL's NULL. */
struct cell {
    const char *bytes;
    size_t size;
};

static inline const char *cell_text(struct cell cell)
{
    return cell.bytes ? cell.bytes : "";
}

static inline int64_t cell_integer(struct cell cell)
{
    return strtoll(cell_text(cell), NULL, 10);
}

/* A write's rows may come before its commit, so they count only if the statement succeeds.
 * They come again if it is tried again. */
typedef enum status (*row_fn)(void *context, const struct cell *row, struct error *err);

struct statement {
    enum access access;
    const char *sql;
    const struct parameter *parameters; /* Optional, as is on_row. */
    row_fn on_row;
    void *context;
};

/* A row_fn that reads the first column into an int64_t. */
static inline enum status row_read_integer(void *integer, const struct cell *row, struct error *err)
{
    (void)err;
    *(int64_t *)integer = cell_integer(row[0]);
    return STATUS_OK;
}

#endif
