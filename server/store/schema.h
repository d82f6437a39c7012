/* The tables of the local store, and how a record is read from them. */
#ifndef SERVER_STORE_SCHEMA_H
#define SERVER_STORE_SCHEMA_H

#include "server/store/database.h"
#include "server/store/record.h"

extern const char *const schema_migrations[];
extern const size_t schema_migration_count;

#define RECORD_COLUMNS                                                                             \
    " id, source, sequence, state, created_ms, started_ms, finished_ms, attempt, crashes,"         \
    " fingerprint, result_bytes, result_is_tar, options, counters, error, name,"                   \
    " origin, callback_url, callback_attempts "

/* A row_fn that reads RECORD_COLUMNS into a struct record, which needs record_fini in any case. */
enum status schema_read_record(void *context, sqlite3_stmt *row, struct error *err);

#endif
