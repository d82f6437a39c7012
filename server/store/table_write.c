/* The operations on the table of jobs that take a job from one state to the next. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/monitor/log.h"
#include "server/store/table.h"

static enum status change(struct store *store, enum access access, const char *sql,
                          const struct parameter *parameters, struct error *err)
{
    struct statement statement = {.access = access, .sql = sql, .parameters = parameters};
    return as_table(store)->run(store, &statement, err);
}

static int64_t size_of_text(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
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

enum status table_measure_inputs(const struct store_submission *submission, int64_t *size_bytes,
                                 struct error *err)
{
    *size_bytes = 0;
    for (size_t i = 0; i < submission->input_count; i++) {
        struct stat info;
        if (fstat(submission->inputs[i].fd, &info) != 0)
            return error_from_errno(err, "measure an upload");
        *size_bytes += info.st_size;
    }
    return STATUS_OK;
}

/* The update changes nothing. It is there so that a taken key returns its job in the same step. */
enum status table_insert(struct store *store, const struct store_submission *submission,
                         struct record *stored, struct error *err)
{
    const struct record *record = submission->record;
    int64_t size_bytes;
    if (table_measure_inputs(submission, &size_bytes, err))
        return err->status;
    size_t names_size;
    char *names = join_names(submission, &names_size);
    if (!names)
        return error_no_memory(err);
    enum status status = table_fetch(
        store, ACCESS_DURABLE,
        "INSERT INTO jobs (id, source, state, created_ms, idempotency_key, fingerprint,"
        "  stored_bytes, options, input_names, name, origin, callback_url, callback_due_ms)"
        " VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?11, CASE WHEN ?11 IS NOT NULL THEN 0 "
        "END)"
        " ON CONFLICT (idempotency_key) DO UPDATE SET attempt = jobs.attempt "
        "RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_TEXT(record->id), SQL_TEXT(record->source),
                       SQL_INTEGER(record->created_ms), SQL_TEXT(submission->key),
                       SQL_INTEGER(record->fingerprint), SQL_INTEGER(size_bytes),
                       SQL_JSON(record->options), SQL_BLOB(names, names_size),
                       SQL_BLOB(record->name, strlen(record->name)), SQL_JSON(record->origin),
                       SQL_TEXT(json_string_value(record->callback_url))),
        stored, err);
    free(names);
    return status;
}

enum status table_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err)
{
    return change(
        store, ACCESS_WRITE,
        "INSERT INTO jobs (id, source, state, created_ms, started_ms, finished_ms,"
        "  attempt, stored_bytes, options, counters, error, report, name, origin,"
        "  callback_url, callback_due_ms)"
        " VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?14,"
        "  CASE WHEN ?14 IS NOT NULL THEN 0 END)",
        SQL_PARAMETERS(SQL_TEXT(record->id), SQL_TEXT(record->source),
                       SQL_TEXT(state_name(record->state)), SQL_INTEGER(record->created_ms),
                       SQL_INTEGER(record->started_ms), SQL_INTEGER(record->finished_ms),
                       SQL_INTEGER(size_of_text(report)), SQL_JSON(record->options),
                       SQL_JSON(record->counters), SQL_JSON(record->error), SQL_TEXT(report),
                       SQL_BLOB(record->name, strlen(record->name)), SQL_JSON(record->origin),
                       SQL_TEXT(json_string_value(record->callback_url))),
        err);
}

enum status table_mark_ended(struct store *store, const struct record *record, const char *report,
                             struct record *ended, struct error *err)
{
    return table_fetch(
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

enum status table_release(struct store *store, const struct record *record, int64_t delay_ms,
                          struct error *err)
{
    return change(store, ACCESS_WRITE,
                  "UPDATE jobs SET state = 'queued', started_ms = NULL,"
                  "  not_before_ms = CASE WHEN ?1 > 0 THEN now_ms() + ?1 ELSE 0 END,"
                  "  error = ?, crashes = ?, excused = ?"
                  " WHERE id = ? AND attempt = ? AND state = 'running'",
                  SQL_PARAMETERS(SQL_INTEGER(delay_ms), SQL_JSON(record->error),
                                 SQL_INTEGER(record->crashes), SQL_INTEGER(record->excused),
                                 SQL_TEXT(record->id), SQL_INTEGER(record->attempt)),
                  err);
}

enum status table_mark_cancelled(struct store *store, const char *id, struct record *record,
                                 struct error *err)
{
    return table_fetch(store, ACCESS_DURABLE,
                       "UPDATE jobs SET state = 'cancelled', finished_ms = ?, stored_bytes = 0,"
                       "  input_names = NULL, error = NULL"
                       " WHERE id = ? AND finished_ms IS NULL RETURNING" RECORD_COLUMNS,
                       SQL_PARAMETERS(SQL_INTEGER(record_now_ms()), SQL_TEXT(id)), record, err);
}

enum status table_delete(struct store *store, const char *id, enum access access, struct error *err)
{
    return change(store, access, "DELETE FROM jobs WHERE id = ?", SQL_PARAMETERS(SQL_TEXT(id)),
                  err);
}

#define CLAIM_CALLBACK(locking)                                                                    \
    "UPDATE jobs SET callback_attempts = callback_attempts + 1, callback_due_ms = now_ms() + ?"    \
    " WHERE sequence = (SELECT sequence FROM jobs WHERE callback_due_ms <= now_ms()"               \
    "  AND finished_ms IS NOT NULL ORDER BY callback_due_ms LIMIT 1" locking ")"                   \
    " RETURNING" RECORD_COLUMNS

enum status table_claim_callback(struct store *store, int64_t hold_ms, struct record *record,
                                 struct error *err)
{
    const char *sql =
        store_is_shared(store) ? CLAIM_CALLBACK(" FOR UPDATE SKIP LOCKED") : CLAIM_CALLBACK("");
    return table_fetch(store, ACCESS_WRITE, sql, SQL_PARAMETERS(SQL_INTEGER(hold_ms)), record, err);
}

enum status table_settle_callback(struct store *store, const char *id, int64_t delay_ms,
                                  struct error *err)
{
    return change(
        store, ACCESS_WRITE,
        "UPDATE jobs SET callback_due_ms = CASE WHEN ?1 >= 0 THEN now_ms() + ?1 END WHERE id = ?2",
        SQL_PARAMETERS(SQL_INTEGER(delay_ms), SQL_TEXT(id)), err);
}

static enum status log_recovery(void *unused, const struct cell *row, struct error *err)
{
    (void)unused, (void)err;
    bool has_failed = state_from_name(cell_text(row[1])) == STATE_FAILED;
    if (has_failed)
        log_event(LOG_LEVEL_ERROR, "job_ended",
                  json_pack("{ss ss ss}", "job_id", cell_text(row[0]), "state",
                            state_name(STATE_FAILED), "code", "crashed"));
    else
        log_event(LOG_LEVEL_INFO, "job_recovered", json_pack("{ss}", "job_id", cell_text(row[0])));
    return STATUS_OK;
}

#define GIVE_UP(condition)                                                                         \
    "UPDATE jobs SET state = 'failed', crashes = crashes + 1, finished_ms = ?2, stored_bytes = 0," \
    "  input_names = NULL, error = ?3"                                                             \
    " WHERE state = 'running' AND crashes + 1 >= ?1 AND " condition " RETURNING id, state"

#define QUEUE_AGAIN(condition)                                                                     \
    "UPDATE jobs SET state = 'queued', crashes = crashes + 1, started_ms = NULL"                   \
    " WHERE state = 'running' AND crashes + 1 < ?1 AND " condition " RETURNING id, state"

#define LEASE_IS_OVER                                                                              \
    "sequence IN (SELECT sequence FROM jobs"                                                       \
    " WHERE state = 'running' AND lease_until_ms < ?2 FOR UPDATE SKIP LOCKED)"
#define NO_LEASE "?2 IS NOT NULL"

enum status table_recover(struct store *store, int64_t now_ms, struct error *err)
{
    const char *give_up = store_is_shared(store) ? GIVE_UP(LEASE_IS_OVER) : GIVE_UP(NO_LEASE);
    const char *queue_again =
        store_is_shared(store) ? QUEUE_AGAIN(LEASE_IS_OVER) : QUEUE_AGAIN(NO_LEASE);
    const char *error = "{\"code\": \"crashed\", \"detail\": \"the service died each time that it "
                        "ran this job, so it will not try again\"}";
    struct statement first = {
        ACCESS_DURABLE, give_up,
        SQL_PARAMETERS(SQL_INTEGER(STORE_CRASHES_MAX), SQL_INTEGER(now_ms), SQL_TEXT(error)),
        log_recovery, NULL};
    struct statement second = {ACCESS_WRITE, queue_again,
                               SQL_PARAMETERS(SQL_INTEGER(STORE_CRASHES_MAX), SQL_INTEGER(now_ms)),
                               log_recovery, NULL};
    if (as_table(store)->run(store, &first, err))
        return err->status;
    return as_table(store)->run(store, &second, err);
}
