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

#define CHUNK_BYTES (64 << 10)
#define KEPT_LOG_BYTES (512 << 10)
#define SHRINK_ROUNDS 8
#define SHRINK_PAGES_MAX 1024

/* The room to allow for each page that moves, as those that point to it are written too. */
#define MOVED_PAGE_BYTES (32 << 10)

/* Writing a database anew holds all of it in memory. */
#define REWRITE_MAX_BYTES (UINT64_C(64) << 20)

/* It also keeps a map of pages, by which a read skips a long report without loading it. */
#define MOVE_PAGES "PRAGMA auto_vacuum = INCREMENTAL"

static bool is_lack_of_room(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

/* NULL unless it is open. */
static sqlite3_file *log_of(sqlite3 *handle)
{
    sqlite3_file *log = NULL;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    return log && log->pMethods ? log : NULL;
}

/* sqlite3_system_errno does not hear of a commit that fails. */
static int errno_of_log(sqlite3 *handle)
{
    sqlite3_file *log = log_of(handle);
    int cause = 0;
    if (log)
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

/* The file gets its room before the log gets the pages, so the log can always be emptied. */
static enum status allot_pages(sqlite3 *handle, struct error *err)
{
    int64_t count = 0;
    int64_t page_bytes = 0;
    struct statement pages = {ACCESS_READ, "PRAGMA page_count", NULL, row_read_integer, &count};
    struct statement size = {ACCESS_READ, "PRAGMA page_size", NULL, row_read_integer, &page_bytes};
    if (run_statement(handle, &pages, err) || run_statement(handle, &size, err))
        return err->status;
    sqlite3_int64 size_bytes = count * page_bytes;
    int code = sqlite3_file_control(handle, "main", SQLITE_FCNTL_SIZE_HINT, &size_bytes);
    /* It does not tell why posix_fallocate has failed. */
    if (code == SQLITE_IOERR_WRITE)
        return failure(handle, SQLITE_FULL, err);
    return code == SQLITE_OK
               ? STATUS_OK
               : error_set(err, STATUS_IO, "cannot use the job database: %s", sqlite3_errstr(code));
}

static bool empty_log(sqlite3 *handle, int mode)
{
    return sqlite3_wal_checkpoint_v2(handle, "main", mode, NULL, NULL) == SQLITE_OK;
}

/* On its own, a statement would be committed even if the row that it returns cannot be taken. */
static enum status run_change(sqlite3 *handle, const struct statement *statement, struct error *err)
{
    const char *begin = statement->access == ACCESS_DURABLE ? "PRAGMA synchronous = FULL; BEGIN"
                                                            : "PRAGMA synchronous = NORMAL; BEGIN";
    if (!run_script(handle, begin, err) && !run_statement(handle, statement, err) &&
        !allot_pages(handle, err) && !run_script(handle, "COMMIT", err))
        return STATUS_OK;
    /* It fails if the error has already ended the transaction. */
    sqlite3_exec(handle, "ROLLBACK", NULL, NULL, NULL);
    return err->status;
}

enum status database_run(struct database *database, const struct statement *statement,
                         struct error *err)
{
    bool is_list = statement->access == ACCESS_LIST;
    bool is_read = is_list || statement->access == ACCESS_READ;
    struct connection *connection = is_read ? &database->reader : &database->writer;
    if (is_list)
        connection = &database->lister;
    sqlite3 *handle = connection->handle;
    pthread_mutex_lock(&connection->lock);
    enum status status = (is_read ? run_statement : run_change)(handle, statement, err);
    /* A log that cannot grow starts over in the room that it has. */
    if (!is_read && status == STATUS_NO_SPACE && empty_log(handle, SQLITE_CHECKPOINT_RESTART))
        status = run_change(handle, statement, err);
    pthread_mutex_unlock(&connection->lock);
    return status;
}

static enum status read_usage(void *usage, const struct cell *row, struct error *err)
{
    (void)err;
    *(struct usage *)usage = (struct usage){
        (uint64_t)cell_integer(row[0]), (uint64_t)cell_integer(row[1]), cell_integer(row[2]) != 0};
    return STATUS_OK;
}

enum status database_measure(struct database *database, struct usage *usage, struct error *err)
{
    *usage = (struct usage){0};
    struct statement statement = {
        ACCESS_READ,
        "SELECT (page_count - freelist_count) * page_size, freelist_count * page_size, auto_vacuum"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_auto_vacuum",
        NULL, read_usage, usage};
    return database_run(database, &statement, err);
}

bool database_can_shrink(const struct usage *usage, uint64_t room_bytes)
{
    bool can_rewrite = usage->live_bytes <= REWRITE_MAX_BYTES &&
                       usage->live_bytes + usage->live_bytes / 8 < room_bytes;
    return usage->spare_bytes >= CHUNK_BYTES && (usage->moves_pages || can_rewrite);
}

void database_shrink(struct database *database, const struct usage *usage, uint64_t room_bytes)
{
    uint64_t pages = room_bytes / MOVED_PAGE_BYTES + 1;
    char move[64];
    snprintf(move, sizeof move, "PRAGMA incremental_vacuum(%" PRIu64 ")",
             pages < SHRINK_PAGES_MAX ? pages : SHRINK_PAGES_MAX);
    const char *sql = usage->moves_pages ? move : MOVE_PAGES "; VACUUM";
    sqlite3 *handle = database->writer.handle;
    pthread_mutex_lock(&database->writer.lock);
    bool goes_on = empty_log(handle, SQLITE_CHECKPOINT_RESTART);
    for (int left = usage->moves_pages ? SHRINK_ROUNDS : 1; goes_on && left > 0; left--)
        goes_on = sqlite3_exec(handle, sql, NULL, NULL, NULL) == SQLITE_OK &&
                  empty_log(handle, SQLITE_CHECKPOINT_RESTART);
    pthread_mutex_unlock(&database->writer.lock);
}

void database_trim_log(struct database *database)
{
    pthread_mutex_lock(&database->writer.lock);
    sqlite3_file *log = log_of(database->writer.handle);
    sqlite3_int64 size_bytes = 0;
    if (log && log->pMethods->xFileSize(log, &size_bytes) == SQLITE_OK &&
        size_bytes > KEPT_LOG_BYTES)
        empty_log(database->writer.handle, SQLITE_CHECKPOINT_TRUNCATE);
    pthread_mutex_unlock(&database->writer.lock);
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
        (!found && run_script(handle, MOVE_PAGES, err)) ||
        run_script(handle, "PRAGMA journal_mode = WAL", err))
        return err->status;
    /* Without a size for its chunks, SQLite ignores allot_pages. */
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){CHUNK_BYTES});
    return *steps ? run_steps(handle, steps, schema_version(schema), err) : STATUS_OK;
}

static void now_ms(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    sqlite3_result_int64(context, record_now_ms());
}

/* head_of(table, column, rowid, size) reads no more of a text than that many bytes. */
static void head_of(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const char *table = (const char *)sqlite3_value_text(arguments[0]);
    const char *column = (const char *)sqlite3_value_text(arguments[1]);
    int size = sqlite3_value_int(arguments[3]);
    char *head = sqlite3_malloc(size);
    sqlite3_blob *blob = NULL;
    int code = table && column && head
                   ? sqlite3_blob_open(sqlite3_context_db_handle(context), "main", table, column,
                                       sqlite3_value_int64(arguments[2]), 0, &blob)
                   : SQLITE_NOMEM;
    if (code == SQLITE_OK) {
        size = size < sqlite3_blob_bytes(blob) ? size : sqlite3_blob_bytes(blob);
        code = sqlite3_blob_read(blob, head, size, 0);
    }
    sqlite3_blob_close(blob);
    if (code == SQLITE_OK)
        sqlite3_result_text(context, head, size, SQLITE_TRANSIENT);
    else
        sqlite3_result_error_code(context, code);
    sqlite3_free(head);
}

static enum status connect_to(struct connection *connection, const char *path, int flags,
                              struct error *err)
{
    int code = sqlite3_open_v2(path, &connection->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_create_function(connection->handle, "now_ms", 0, SQLITE_UTF8, NULL, now_ms,
                                       NULL, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_create_function(connection->handle, "head_of", 4, SQLITE_UTF8, NULL, head_of,
                                       NULL, NULL);
    if (code != SQLITE_OK)
        return failure(connection->handle, code, err);
    sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS);
    /* The service may have no temporary folder that it can write to. And if the pages of a
     * removed report were wiped, removing it would need as much room as it takes. */
    return run_script(connection->handle, "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST",
                      err);
}

enum status database_init(struct database *database, const char *path, const struct schema *schema,
                          struct error *err)
{
    *database = (struct database){.reader.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .lister.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .writer.lock = PTHREAD_MUTEX_INITIALIZER};
    if (connect_to(&database->writer, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err) ||
        migrate(database->writer.handle, schema, err) ||
        connect_to(&database->reader, path, SQLITE_OPEN_READONLY, err) ||
        connect_to(&database->lister, path, SQLITE_OPEN_READONLY, err))
        return err->status;
    /* Opens the readers' files now, while there are descriptors to spare. */
    if (run_script(database->reader.handle, "PRAGMA user_version", err))
        return err->status;
    return run_script(database->lister.handle, "PRAGMA user_version", err);
}

void database_fini(struct database *database)
{
    /* The writer goes last, as only it can fold the WAL into the database. */
    sqlite3_close(database->reader.handle);
    sqlite3_close(database->lister.handle);
    sqlite3_close(database->writer.handle);
}
