/* The operations of the local store that change nothing. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/errors.h"
#include "server/store/local_ops.h"

static enum status query(struct store *store, const char *sql, const struct parameter *parameters,
                         row_fn on_row, void *context, struct error *err)
{
    struct statement statement = {ACCESS_READ, sql, parameters, on_row, context};
    return database_run(&as_local(store)->database, &statement, err);
}

enum status local_fetch(struct store *store, enum access access, const char *sql,
                        const struct parameter *parameters, struct record *record,
                        struct error *err)
{
    *record = (struct record){0};
    struct statement statement = {access, sql, parameters, schema_read_record, record};
    enum status status = database_run(&as_local(store)->database, &statement, err);
    if (status)
        record_fini(record);
    return status;
}

enum status local_find(struct store *store, const char *id, struct record *record,
                       struct error *err)
{
    return local_fetch(store, ACCESS_READ, "SELECT" RECORD_COLUMNS "FROM jobs WHERE id = ?",
                       SQL_PARAMETERS(SQL_TEXT(id)), record, err);
}

enum status local_find_key(struct store *store, const char *key, struct record *record,
                           struct error *err)
{
    return local_fetch(store, ACCESS_READ,
                       "SELECT" RECORD_COLUMNS "FROM jobs WHERE idempotency_key = ?",
                       SQL_PARAMETERS(SQL_TEXT(key)), record, err);
}

struct visitor {
    record_fn visit;
    void *context;
};

static enum status visit_row(void *context, sqlite3_stmt *row, struct error *err)
{
    const struct visitor *visitor = context;
    struct record record = {0};
    enum status status = schema_read_record(&record, row, err);
    if (!status)
        visitor->visit(visitor->context, &record);
    record_fini(&record);
    return status;
}

#define LIST_WHERE(condition)                                                                      \
    "SELECT" RECORD_COLUMNS "FROM jobs WHERE " condition                                           \
    " AND sequence < ?2 AND (?3 IS NULL OR source = ?3) ORDER BY sequence DESC LIMIT ?4"

enum status local_list(struct store *store, const struct store_filter *filter, record_fn visit,
                       void *context, struct error *err)
{
    const char *state = filter->state == STATE_COUNT ? NULL : state_name(filter->state);
    /* Two statements, because an OR would keep SQLite from using the index of states. */
    return query(store, state ? LIST_WHERE("state = ?1") : LIST_WHERE("?1 IS NULL"),
                 SQL_PARAMETERS(SQL_TEXT(state), SQL_INTEGER(filter->before),
                                SQL_TEXT(filter->source), SQL_INTEGER(filter->limit)),
                 visit_row, &(struct visitor){visit, context}, err);
}

static enum status read_total(void *context, sqlite3_stmt *row, struct error *err)
{
    struct store_totals *totals = context;
    const char *name = (const char *)sqlite3_column_text(row, 0);
    enum job_state state = name ? state_from_name(name) : STATE_COUNT;
    if (state == STATE_COUNT)
        return error_set(err, STATUS_IO, "cannot read the totals of the job database");
    totals->jobs[state] = (uint64_t)sqlite3_column_int64(row, 1);
    totals->bytes[state] = (uint64_t)sqlite3_column_int64(row, 2);
    return STATUS_OK;
}

enum status local_totals(struct store *store, struct store_totals *totals, struct error *err)
{
    *totals = (struct store_totals){0};
    return query(store, "SELECT state, jobs, bytes FROM totals", NULL, read_total, totals, err);
}

/* A column's bytes, with a NUL after them. */
struct copy {
    char *bytes;
    size_t size;
};

static enum status copy_column(void *context, sqlite3_stmt *row, struct error *err)
{
    struct copy *copy = context;
    if (sqlite3_column_type(row, 0) == SQLITE_NULL)
        return STATUS_OK;
    const void *bytes = sqlite3_column_blob(row, 0);
    copy->size = (size_t)sqlite3_column_bytes(row, 0);
    copy->bytes = calloc(copy->size + 1, 1);
    if (!copy->bytes)
        return error_no_memory(err);
    if (bytes)
        memcpy(copy->bytes, bytes, copy->size);
    return STATUS_OK;
}

enum status local_open_inputs(struct store *store, const char *id, input_fn take, void *context,
                              struct error *err)
{
    struct copy names = {0};
    enum status status = query(store, "SELECT input_names FROM jobs WHERE id = ?",
                               SQL_PARAMETERS(SQL_TEXT(id)), copy_column, &names, err);
    if (!status && !names.bytes)
        return error_set(err, STATUS_CANCELLED, "the job has no inputs any more");
    for (size_t at = 0, index = 0; !status && at < names.size; index++) {
        int fd = folder_open_file(as_local(store)->files_fd, id, index);
        status = fd < 0 ? error_from_errno(err, "open a stored input")
                        : take(context, index, names.bytes + at, fd, err);
        at += strlen(names.bytes + at) + 1;
    }
    free(names.bytes);
    return status;
}

enum status local_open_result(struct store *store, const char *id, int *fd, struct error *err)
{
    *fd = folder_open_file(as_local(store)->files_fd, id, FOLDER_RESULT);
    return *fd >= 0 || errno == ENOENT ? STATUS_OK : error_from_errno(err, "open the result");
}

enum status local_read_report(struct store *store, const char *id, char **report, struct error *err)
{
    struct copy copy = {0};
    enum status status = query(store, "SELECT report FROM jobs WHERE id = ?",
                               SQL_PARAMETERS(SQL_TEXT(id)), copy_column, &copy, err);
    if (status)
        free(copy.bytes);
    *report = status ? NULL : copy.bytes;
    return status;
}
