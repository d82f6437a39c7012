#include "server/store/sqlite/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/base/json_print.h"
#include "server/store/record.h"

/* Only an outside reader, such as a backup, can make us wait. */
#define BUSY_TIMEOUT_MS 5000

static bool is_lack_of_room(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

/* sqlite3_system_errno does not hear of a commit that fails. */
static int errno_of_log(sqlite3 *handle)
{
    sqlite3_file *log = NULL;
    int cause = 0;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static enum status failure(sqlite3 *handle, int code, struct error *err)
{
    if (code == SQLITE_NOMEM)
        return error_no_memory(err);
    bool is_full = code == SQLITE_FULL ||
                   (code == SQLITE_IOERR && (is_lack_of_room(sqlite3_system_errno(handle)) ||
                                             is_lack_of_room(errno_of_log(handle))));
    return error_set(err, is_full ? STATUS_NO_SPACE : STATUS_IO, "cannot use the job database: %s",
                     is_full ? sqlite3_errstr(SQLITE_FULL) : sqlite3_errmsg(handle));
}

static enum status run_script(sqlite3 *handle, const char *sql, struct error *err)
{
    int code = sqlite3_exec(handle, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? STATUS_OK : failure(handle, code, err);
}

static int bind_json(sqlite3_stmt *prepared, int index, const json_t *json)
{
    char *text = json_text(json, JSON_COMPACT);
    return text ? sqlite3_bind_text(prepared, index, text, -1, free) : SQLITE_NOMEM;
}

static int bind_one(sqlite3_stmt *prepared, int index, const struct parameter *parameter)
{
    if (parameter->type == PARAMETER_INTEGER)
        return sqlite3_bind_int64(prepared, index, parameter->number);
    if (!parameter->pointer)
        return sqlite3_bind_null(prepared, index);
    if (parameter->type == PARAMETER_JSON)
        return bind_json(prepared, index, parameter->pointer);
    if (parameter->type == PARAMETER_TEXT)
        return sqlite3_bind_text(prepared, index, parameter->pointer, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(prepared, index, parameter->pointer,
                               (sqlite3_uint64)parameter->number, SQLITE_STATIC);
}

static enum status take_row(const struct statement *statement, sqlite3_stmt *prepared,
                            struct error *err)
{
    struct cell row[ROW_CELLS_MAX] = {0};
    for (int i = 0; i < sqlite3_column_count(prepared) && i < ROW_CELLS_MAX; i++) {
        if (sqlite3_column_type(prepared, i) == SQLITE_NULL)
            continue;
        row[i].bytes = (const char *)sqlite3_column_text(prepared, i);
        row[i].size = (size_t)sqlite3_column_bytes(prepared, i);
        if (!row[i].bytes)
            return error_no_memory(err);
    }
    return statement->on_row(statement->context, row, err);
}

static enum status run_statement(sqlite3 *handle, const struct statement *statement,
                                 struct error *err)
{
    sqlite3_stmt *prepared;
    int code = sqlite3_prepare_v2(handle, statement->sql, -1, &prepared, NULL);
    const struct parameter *parameters = statement->parameters;
    for (int i = 0; code == SQLITE_OK && parameters && parameters[i].type != PARAMETER_END; i++)
        code = bind_one(prepared, i + 1, &parameters[i]);

    enum status status = STATUS_OK;
    while (!status && (code == SQLITE_OK || code == SQLITE_ROW)) {
        code = sqlite3_step(prepared);
        if (code == SQLITE_ROW && statement->on_row)
            status = take_row(statement, prepared, err);
    }
    if (!status && code != SQLITE_DONE)
        status = failure(handle, code, err);
    sqlite3_finalize(prepared);
    return status;
}

/* On its own, a statement would be committed even if the row that it returns cannot be taken. */
static enum status run_change(sqlite3 *handle, const struct statement *statement, struct error *err)
{
    const char *begin = statement->access == ACCESS_DURABLE ? "PRAGMA synchronous = FULL; BEGIN"
                                                            : "PRAGMA synchronous = NORMAL; BEGIN";
    if (!run_script(handle, begin, err) && !run_statement(handle, statement, err) &&
        !run_script(handle, "COMMIT", err))
        return STATUS_OK;
    /* It fails if the error has already ended the transaction. */
    sqlite3_exec(handle, "ROLLBACK", NULL, NULL, NULL);
    return err->status;
}

enum status database_run(struct database *database, const struct statement *statement,
                         struct error *err)
{
    bool is_read = statement->access == ACCESS_READ;
    struct connection *connection = is_read ? &database->reader : &database->writer;
    pthread_mutex_lock(&connection->lock);
    enum status status = (is_read ? run_statement : run_change)(connection->handle, statement, err);
    pthread_mutex_unlock(&connection->lock);
    return status;
}

/* After a failure, closing the connection rolls all of them back. */
static enum status run_steps(sqlite3 *handle, const char *const *steps, int64_t version,
                             struct error *err)
{
    enum status status = run_script(handle, "BEGIN", err);
    for (; !status && *steps; steps++)
        status = run_script(handle, *steps, err);
    char end[64];
    snprintf(end, sizeof end, "PRAGMA user_version = %" PRId64 "; COMMIT", version);
    return status ? status : run_script(handle, end, err);
}

/* Nothing is written before the version is accepted. */
static enum status migrate(sqlite3 *handle, const struct schema *schema, struct error *err)
{
    int64_t found = 0;
    struct statement query = {ACCESS_READ, "PRAGMA user_version", NULL, row_read_integer, &found};
    const char *const *steps;
    if (run_statement(handle, &query, err) || schema_steps(schema, found, &steps, err) ||
        run_script(handle, "PRAGMA journal_mode = WAL", err))
        return err->status;
    return *steps ? run_steps(handle, steps, schema_version(schema), err) : STATUS_OK;
}

static void now_ms(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    sqlite3_result_int64(context, record_now_ms());
}

static enum status connect_to(struct connection *connection, const char *path, int flags,
                              struct error *err)
{
    int code = sqlite3_open_v2(path, &connection->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_create_function(connection->handle, "now_ms", 0, SQLITE_UTF8, NULL, now_ms,
                                       NULL, NULL);
    if (code != SQLITE_OK)
        return failure(connection->handle, code, err);
    sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS);
    /* The service may have no temporary folder that it can write to. */
    return run_script(connection->handle, "PRAGMA temp_store = MEMORY", err);
}

enum status database_init(struct database *database, const char *path, const struct schema *schema,
                          struct error *err)
{
    *database = (struct database){.reader.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .writer.lock = PTHREAD_MUTEX_INITIALIZER};
    if (connect_to(&database->writer, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err) ||
        migrate(database->writer.handle, schema, err) ||
        connect_to(&database->reader, path, SQLITE_OPEN_READONLY, err))
        return err->status;
    /* Opens the reader's files now, while there are descriptors to spare. */
    return run_script(database->reader.handle, "PRAGMA user_version", err);
}

void database_fini(struct database *database)
{
    /* The writer goes last, as only it can fold the WAL into the database. */
    sqlite3_close(database->reader.handle);
    sqlite3_close(database->writer.handle);
}
