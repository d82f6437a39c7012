/* The operations of the local store that take a job from one state to the next. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/base/errors.h"
#include "server/store/local_ops.h"

static enum status change(struct store *store, enum access access, const char *sql,
                          const struct parameter *parameters, struct error *err)
{
    struct statement statement = {.access = access, .sql = sql, .parameters = parameters};
    return database_run(&as_local(store)->database, &statement, err);
}

static int64_t size_of_text(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

static enum status keep_inputs(int folder, const struct store_submission *submission,
                               int64_t *size_bytes, struct error *err)
{
    for (size_t i = 0; i < submission->input_count; i++) {
        struct stat info;
        if (fstat(submission->inputs[i].fd, &info) != 0)
            return error_from_errno(err, "measure an upload");
        *size_bytes += info.st_size;
        if (folder_keep(folder, submission->record->id, i, submission->inputs[i].fd, err))
            return err->status;
    }
    return folder_sync(folder, err);
}

static char *join_names(const struct store_submission *submission, size_t *size)
{
    *size = 0;
    for (size_t i = 0; i < submission->input_count; i++)
        *size += strlen(submission->inputs[i].name) + 1;
    char *names = malloc(*size + 1);
    char *end = names;
    for (size_t i = 0; names && i < submission->input_count; i++)
        end = stpcpy(end, submission->inputs[i].name) + 1;
    return names;
}

/* The update changes nothing. It is there so that a taken key returns its job in the same step. */
static enum status insert(struct store *store, const struct store_submission *submission,
                          int64_t size_bytes, struct record *stored, struct error *err)
{
    const struct record *record = submission->record;
    size_t names_size;
    char *names = join_names(submission, &names_size);
    if (!names)
        return error_no_memory(err);
    enum status status = local_fetch(
        store, ACCESS_DURABLE,
        "INSERT INTO jobs (id, source, state, created_ms, idempotency_key, fingerprint,"
        "  stored_bytes, options, input_names, name, origin, callback_url, callback_due_ms)"
        " VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?11, CASE WHEN ?11 IS NOT NULL THEN 0 "
        "END)"
        " ON CONFLICT (idempotency_key) DO UPDATE SET attempt = attempt RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(
            SQL_TEXT(record->id), SQL_TEXT(record->source), SQL_INTEGER(record->created_ms),
            SQL_TEXT(submission->key), SQL_INTEGER(record->fingerprint), SQL_INTEGER(size_bytes),
            SQL_JSON(record->options), SQL_BLOB(names, names_size), SQL_TEXT(record->name),
            SQL_JSON(record->origin), SQL_TEXT(json_string_value(record->callback_url))),
        stored, err);
    free(names);
    return status;
}

enum status local_add(struct store *store, const struct store_submission *submission,
                      struct record *stored, struct error *err)
{
    int folder = as_local(store)->files_fd;
    int64_t size_bytes = 0;
    *stored = (struct record){0};
    enum status status = keep_inputs(folder, submission, &size_bytes, err);
    if (!status)
        status = insert(store, submission, size_bytes, stored, err);
    if (strcmp(stored->id, submission->record->id) != 0)
        folder_drop_inputs(folder, submission->record->id);
    return status;
}

enum status local_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err)
{
    return change(store, ACCESS_WRITE,
                  "INSERT INTO jobs (id, source, state, created_ms, started_ms, finished_ms,"
                  "  attempt, stored_bytes, options, counters, error, report, name, origin,"
                  "  callback_url, callback_due_ms)"
                  " VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?14,"
                  "  CASE WHEN ?14 IS NOT NULL THEN 0 END)",
                  SQL_PARAMETERS(SQL_TEXT(record->id), SQL_TEXT(record->source),
                                 SQL_TEXT(state_name(record->state)),
                                 SQL_INTEGER(record->created_ms), SQL_INTEGER(record->started_ms),
                                 SQL_INTEGER(record->finished_ms),
                                 SQL_INTEGER(size_of_text(report)), SQL_JSON(record->options),
                                 SQL_JSON(record->counters), SQL_JSON(record->error),
                                 SQL_TEXT(report), SQL_TEXT(record->name), SQL_JSON(record->origin),
                                 SQL_TEXT(json_string_value(record->callback_url))),
                  err);
}

enum status local_claim(struct store *store, struct record *record, struct error *err)
{
    return local_fetch(
        store, ACCESS_WRITE,
        "UPDATE jobs SET state = 'running', started_ms = ?1, attempt = attempt + 1, error = NULL"
        " WHERE sequence = (SELECT sequence FROM jobs WHERE state = 'queued'"
        "  AND not_before_ms <= ?1 ORDER BY crashes = 0, sequence LIMIT 1)"
        " RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_INTEGER(record_now_ms())), record, err);
}

enum status local_renew(struct store *store, const struct record *record, struct error *err)
{
    struct record now;
    enum status status = local_find(store, record->id, &now, err);
    if (!status && (now.state != STATE_RUNNING || now.attempt != record->attempt))
        status = error_set(err, STATUS_CANCELLED, "this worker no longer has the job");
    record_fini(&now);
    return status;
}

enum status local_claim_callback(struct store *store, int64_t hold_ms, struct record *record,
                                 struct error *err)
{
    return local_fetch(
        store, ACCESS_WRITE,
        "UPDATE jobs SET callback_attempts = callback_attempts + 1, callback_due_ms = ?1 + ?2"
        " WHERE sequence = (SELECT sequence FROM jobs WHERE callback_due_ms <= ?1"
        "  AND finished_ms IS NOT NULL ORDER BY callback_due_ms LIMIT 1) RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_INTEGER(record_now_ms()), SQL_INTEGER(hold_ms)), record, err);
}

enum status local_settle_callback(struct store *store, const char *id, int64_t delay_ms,
                                  struct error *err)
{
    return change(
        store, ACCESS_WRITE,
        "UPDATE jobs SET callback_due_ms = CASE WHEN ?2 >= 0 THEN ?1 + ?2 END WHERE id = ?3",
        SQL_PARAMETERS(SQL_INTEGER(record_now_ms()), SQL_INTEGER(delay_ms), SQL_TEXT(id)), err);
}

static enum status mark_ended(struct store *store, const struct record *record, const char *report,
                              struct record *ended, struct error *err)
{
    return local_fetch(
        store, ACCESS_DURABLE,
        "UPDATE jobs SET state = ?, finished_ms = ?, stored_bytes = ?, result_bytes = ?,"
        "  result_is_tar = ?, counters = ?, error = ?, report = ?, origin = ?, input_names = NULL"
        " WHERE id = ? AND attempt = ? AND state = 'running' RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_TEXT(state_name(record->state)), SQL_INTEGER(record->finished_ms),
                       SQL_INTEGER(record->result_bytes + size_of_text(report)),
                       SQL_INTEGER(record->result_bytes), SQL_INTEGER(record->result_is_tar),
                       SQL_JSON(record->counters), SQL_JSON(record->error), SQL_TEXT(report),
                       SQL_JSON(record->origin), SQL_TEXT(record->id),
                       SQL_INTEGER(record->attempt)),
        ended, err);
}

enum status local_finish(struct store *store, const struct record *record, const char *report,
                         int result_fd, struct error *err)
{
    int folder = as_local(store)->files_fd;
    struct record ended = {0};
    bool is_kept =
        result_fd < 0 || (!folder_keep(folder, record->id, FOLDER_RESULT, result_fd, err) &&
                          !folder_sync(folder, err));
    enum status status = is_kept ? mark_ended(store, record, report, &ended, err) : err->status;
    if (record_exists(&ended))
        folder_drop_inputs(folder, record->id);
    else
        folder_drop_result(folder, record->id);
    record_fini(&ended);
    return status;
}

enum status local_release(struct store *store, const struct record *record, int64_t delay_ms,
                          struct error *err)
{
    return change(store, ACCESS_WRITE,
                  "UPDATE jobs SET state = 'queued', started_ms = NULL, not_before_ms = ?,"
                  "  error = ?, crashes = ? WHERE id = ? AND attempt = ? AND state = 'running'",
                  SQL_PARAMETERS(SQL_INTEGER(delay_ms ? record_now_ms() + delay_ms : 0),
                                 SQL_JSON(record->error), SQL_INTEGER(record->crashes),
                                 SQL_TEXT(record->id), SQL_INTEGER(record->attempt)),
                  err);
}

static enum status mark_cancelled(struct store *store, const char *id, struct record *record,
                                  struct error *err)
{
    return local_fetch(store, ACCESS_DURABLE,
                       "UPDATE jobs SET state = 'cancelled', finished_ms = ?, stored_bytes = 0,"
                       "  input_names = NULL, error = NULL"
                       " WHERE id = ? AND finished_ms IS NULL RETURNING" RECORD_COLUMNS,
                       SQL_PARAMETERS(SQL_INTEGER(record_now_ms()), SQL_TEXT(id)), record, err);
}

/* Here and in local_remove, a full disk makes the files go first, or nothing could ever free it. */
enum status local_cancel(struct store *store, const char *id, struct record *record,
                         struct error *err)
{
    enum status status = mark_cancelled(store, id, record, err);
    if (record_exists(record) || status == STATUS_NO_SPACE)
        folder_drop_inputs(as_local(store)->files_fd, id);
    return status == STATUS_NO_SPACE ? mark_cancelled(store, id, record, err) : status;
}

static enum status delete_row(struct store *store, const char *id, enum access access,
                              struct error *err)
{
    return change(store, access, "DELETE FROM jobs WHERE id = ?", SQL_PARAMETERS(SQL_TEXT(id)),
                  err);
}

static enum status remove_job(struct store *store, const char *id, enum access access,
                              struct error *err)
{
    enum status status = delete_row(store, id, access, err);
    if (!status || status == STATUS_NO_SPACE)
        folder_drop_result(as_local(store)->files_fd, id);
    return status == STATUS_NO_SPACE ? delete_row(store, id, access, err) : status;
}

enum status local_remove(struct store *store, const char *id, struct error *err)
{
    return remove_job(store, id, ACCESS_DURABLE, err);
}

/* A job with no result and no report still has a row, and a client could pile those up. */
static uint64_t bytes_of_ended(const struct store_totals *totals)
{
    const uint64_t row_bytes = 1024;
    uint64_t rows =
        totals->jobs[STATE_SUCCEEDED] + totals->jobs[STATE_FAILED] + totals->jobs[STATE_CANCELLED];
    return totals->bytes[STATE_SUCCEEDED] + totals->bytes[STATE_FAILED] + rows * row_bytes;
}

static enum status find_expired(struct store *store, int64_t before_ms, uint64_t max_bytes,
                                struct record *record, struct error *err)
{
    struct store_totals totals;
    if (local_totals(store, &totals, err) ||
        local_fetch(store, ACCESS_READ,
                    "SELECT" RECORD_COLUMNS
                    "FROM jobs WHERE finished_ms < ? ORDER BY finished_ms LIMIT 1",
                    SQL_PARAMETERS(SQL_INTEGER(before_ms)), record, err))
        return err->status;
    if (record_exists(record) || bytes_of_ended(&totals) <= max_bytes)
        return STATUS_OK;
    return local_fetch(store, ACCESS_READ,
                       "SELECT" RECORD_COLUMNS "FROM jobs WHERE finished_ms IS NOT NULL"
                       " AND sequence IS NOT (SELECT sequence FROM jobs WHERE result_bytes > 0"
                       "  ORDER BY finished_ms DESC, sequence DESC LIMIT 1)"
                       " ORDER BY finished_ms LIMIT 1",
                       NULL, record, err);
}

enum status local_expire_one(struct store *store, int64_t before_ms, uint64_t max_bytes,
                             bool *removed, struct error *err)
{
    struct record record = {0};
    enum status status = find_expired(store, before_ms, max_bytes, &record, err);
    /* Without a file to remove, it does no harm if a power cut brings the row back. */
    if (record_exists(&record))
        status =
            remove_job(store, record.id, record.result_bytes ? ACCESS_DURABLE : ACCESS_WRITE, err);
    *removed = !status && record_exists(&record);
    record_fini(&record);
    return status;
}
