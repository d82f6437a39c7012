/* The operations on the table of jobs that change nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/json_parse.h"
#include "server/store/table.h"

static enum status query(struct store *store, const char *sql, const struct parameter *parameters,
                         row_fn on_row, void *context, struct error *err)
{
    struct statement statement = {ACCESS_READ, sql, parameters, on_row, context};
    return as_table(store)->run(store, &statement, err);
}

static enum status read_json(struct cell cell, json_t **json, struct error *err)
{
    return cell.bytes ? json_parse(cell.bytes, cell.size, 0, json, NULL, err) : STATUS_OK;
}

/* The record needs record_fini in any case. */
static enum status read_record(void *context, const struct cell *row, struct error *err)
{
    struct record *record = context;
    record_fini(record);
    snprintf(record->id, sizeof record->id, "%s", cell_text(*row++));
    snprintf(record->source, sizeof record->source, "%s", cell_text(*row++));
    record->sequence = cell_integer(*row++);
    record->state = state_from_name(cell_text(*row++));
    record->created_ms = cell_integer(*row++);
    record->started_ms = cell_integer(*row++);
    record->finished_ms = cell_integer(*row++);
    record->attempt = cell_integer(*row++);
    record->crashes = cell_integer(*row++);
    record->fingerprint = cell_integer(*row++);
    record->result_bytes = cell_integer(*row++);
    record->result_is_tar = cell_integer(*row++) != 0;
    if (read_json(*row++, &record->options, err) || read_json(*row++, &record->counters, err) ||
        read_json(*row++, &record->error, err))
        return err->status;
    snprintf(record->name, sizeof record->name, "%s", cell_text(*row++));
    if (read_json(*row++, &record->origin, err))
        return err->status;
    record->callback_url = json_string(row->bytes);
    if (row++->bytes && !record->callback_url)
        return error_no_memory(err);
    record->excused = cell_integer(*row++);
    record->owes_callback = row->bytes != NULL;
    if (record->state == STATE_COUNT || !record->options)
        return error_set(err, STATUS_IO, "cannot read the record of job %s", record->id);
    return STATUS_OK;
}

enum status table_fetch(struct store *store, enum access access, const char *sql,
                        const struct parameter *parameters, struct record *record,
                        struct error *err)
{
    *record = (struct record){0};
    struct statement statement = {access, sql, parameters, read_record, record};
    enum status status = as_table(store)->run(store, &statement, err);
    if (status)
        record_fini(record);
    return status;
}

enum status table_find(struct store *store, const char *id, struct record *record,
                       struct error *err)
{
    return table_fetch(store, ACCESS_READ, "SELECT" RECORD_COLUMNS "FROM jobs WHERE id = ?",
                       SQL_PARAMETERS(SQL_TEXT(id)), record, err);
}

enum status table_find_key(struct store *store, const char *key, struct record *record,
                           struct error *err)
{
    return table_fetch(store, ACCESS_READ,
                       "SELECT" RECORD_COLUMNS "FROM jobs WHERE idempotency_key = ?",
                       SQL_PARAMETERS(SQL_TEXT(key)), record, err);
}

struct visitor {
    listed_fn visit;
    void *context;
};

/* An error starts with its code and its detail, which fit here even if each byte is escaped. */
#define ERROR_HEAD_BYTES 4096
#define ERROR_HEAD_SQL "4096"

enum { OPTIONS_COLUMN = 12, COUNTERS_COLUMN, ERROR_COLUMN, REPORT_HEAD_COLUMN = 20 };

/* Ends the object after two members, each of two strings. What follows can be megabytes. */
static struct cell shorten_error(struct cell error, char head[ERROR_HEAD_BYTES])
{
    int quotes = 0;
    for (size_t at = 0; at < error.size && at + 1 < ERROR_HEAD_BYTES; at++) {
        if (error.bytes[at] == '\\') {
            at++;
        } else if (error.bytes[at] == '"' && ++quotes == 8) {
            memcpy(head, error.bytes, at + 1);
            head[at + 1] = '}';
            return (struct cell){head, at + 2};
        }
    }
    return error;
}

static enum status visit_row(void *context, const struct cell *row, struct error *err)
{
    const struct visitor *visitor = context;
    struct cell cells[ROW_CELLS_MAX];
    char head[ERROR_HEAD_BYTES];
    memcpy(cells, row, sizeof cells);
    cells[ERROR_COLUMN] = shorten_error(row[ERROR_COLUMN], head);
    cells[OPTIONS_COLUMN] = (struct cell){"{}", 2};
    cells[COUNTERS_COLUMN] = (struct cell){0};
    const char *counters = row[COUNTERS_COLUMN].bytes;
    struct listed_job job = {.options = cell_text(row[OPTIONS_COLUMN]),
                             .counters = counters ? counters : "null",
                             .report_head = cell_text(row[REPORT_HEAD_COLUMN])};
    enum status status = read_record(&job.record, cells, err);
    if (!status)
        visitor->visit(visitor->context, &job);
    record_fini(&job.record);
    return status;
}

#define LIST_OF(head, rest)                                                                        \
    "SELECT" RECORD_COLUMNS_WITH(head("error", ERROR_HEAD_SQL)) ", " head(                         \
        "report", "128") " FROM jobs WHERE " rest " LIMIT ?4"

/* SQLite's substr would read the whole value. */
#define LOCAL_HEAD(column, size)                                                                   \
    "CASE typeof(" column ") WHEN 'text' THEN head_of('jobs', '" column "', sequence, " size ") "  \
    "END"
#define LOCAL_LIST(condition)                                                                      \
    LIST_OF(LOCAL_HEAD, condition " AND sequence < ?2 ORDER BY sequence DESC")

#define SHARED_HEAD(column, size) "substr(" column ", 1, " size ")"

/* Given an equality, PostgreSQL may walk the primary key and hope to meet such jobs soon. */
#define SHARED_LIST(columns, values, order)                                                        \
    LIST_OF(SHARED_HEAD,                                                                           \
            "(" columns ") >= (" values ") AND (" columns ", sequence) < (" values ", ?2)"         \
            " ORDER BY " order ", sequence DESC")

/* A statement for each set of filters, so that each has its index. ?1 is a state, ?3 a source. */
static const char *list_sql(bool is_shared, bool has_state, bool has_source)
{
    if (has_state && has_source)
        return is_shared ? SHARED_LIST("source, state", "?3, ?1", "source DESC, state DESC")
                         : LOCAL_LIST("source = ?3 AND state = ?1");
    if (has_source)
        return is_shared ? SHARED_LIST("source", "?3", "source DESC") : LOCAL_LIST("source = ?3");
    if (has_state)
        return is_shared ? SHARED_LIST("state", "?1", "state DESC") : LOCAL_LIST("state = ?1");
    return is_shared ? LIST_OF(SHARED_HEAD, "sequence < ?2 ORDER BY sequence DESC")
                     : LOCAL_LIST("true");
}

enum status table_list(struct store *store, const struct store_filter *filter, listed_fn visit,
                       void *context, struct error *err)
{
    const char *state = filter->state == STATE_COUNT ? NULL : state_name(filter->state);
    struct statement statement = {
        ACCESS_LIST, list_sql(store_is_shared(store), state != NULL, filter->source != NULL),
        SQL_PARAMETERS(SQL_TEXT(state), SQL_INTEGER(filter->before), SQL_TEXT(filter->source),
                       SQL_INTEGER(filter->limit)),
        visit_row, &(struct visitor){visit, context}};
    return as_table(store)->run(store, &statement, err);
}

static enum status read_total(void *context, const struct cell *row, struct error *err)
{
    struct store_totals *totals = context;
    enum job_state state = state_from_name(cell_text(row[0]));
    if (state == STATE_COUNT)
        return error_set(err, STATUS_IO, "cannot read the totals of the job database");
    totals->jobs[state] = (uint64_t)cell_integer(row[1]);
    totals->bytes[state] = (uint64_t)cell_integer(row[2]);
    return STATUS_OK;
}

enum status table_totals(struct store *store, struct store_totals *totals, struct error *err)
{
    *totals = (struct store_totals){0};
    return query(store, "SELECT state, jobs, bytes FROM totals", NULL, read_total, totals, err);
}

static enum status copy_column(void *context, const struct cell *row, struct error *err)
{
    struct table_bytes *copy = context;
    if (!row->bytes)
        return STATUS_OK;
    copy->bytes = malloc(row->size + 1);
    if (!copy->bytes)
        return error_no_memory(err);
    memcpy(copy->bytes, row->bytes, row->size + 1);
    copy->size = row->size;
    return STATUS_OK;
}

static enum status read_column(struct store *store, const char *sql, const char *id,
                               struct table_bytes *copy, struct error *err)
{
    *copy = (struct table_bytes){0};
    enum status status = query(store, sql, SQL_PARAMETERS(SQL_TEXT(id)), copy_column, copy, err);
    if (status) {
        free(copy->bytes);
        *copy = (struct table_bytes){0};
    }
    return status;
}

enum status table_read_names(struct store *store, const char *id, struct table_bytes *names,
                             struct error *err)
{
    return read_column(store, "SELECT input_names FROM jobs WHERE id = ?", id, names, err);
}

enum status table_read_report(struct store *store, const char *id, char **report, struct error *err)
{
    struct table_bytes copy;
    enum status status = read_column(store, "SELECT report FROM jobs WHERE id = ?", id, &copy, err);
    *report = copy.bytes;
    return status;
}

enum status table_open_inputs(struct store *store, const char *id, input_fn take, void *context,
                              struct error *err)
{
    struct table_bytes names;
    enum status status = table_read_names(store, id, &names, err);
    if (!status && !names.bytes)
        return error_set(err, STATUS_CANCELLED, "the job has no inputs any more");
    for (size_t at = 0, index = 0; !status && at < names.size; index++) {
        int fd;
        status = as_table(store)->open_input(store, id, index, &fd, err);
        if (!status)
            status = take(context, index, names.bytes + at, fd, err);
        at += strlen(names.bytes + at) + 1;
    }
    free(names.bytes);
    return status;
}

/* A job with no result and no report still has a row, and a client could pile those up. */
static uint64_t bytes_of_ended(const struct store_totals *totals)
{
    const uint64_t row_bytes = 1024;
    uint64_t rows =
        totals->jobs[STATE_SUCCEEDED] + totals->jobs[STATE_FAILED] + totals->jobs[STATE_CANCELLED];
    return totals->bytes[STATE_SUCCEEDED] + totals->bytes[STATE_FAILED] + rows * row_bytes;
}

enum status table_find_expired(struct store *store, int64_t before_ms, uint64_t max_bytes,
                               struct record *record, struct error *err)
{
    struct store_totals totals;
    if (table_totals(store, &totals, err) ||
        table_fetch(store, ACCESS_READ,
                    "SELECT" RECORD_COLUMNS
                    "FROM jobs WHERE finished_ms < ? AND callback_due_ms IS NULL"
                    " ORDER BY finished_ms LIMIT 1",
                    SQL_PARAMETERS(SQL_INTEGER(before_ms)), record, err))
        return err->status;
    if (record_exists(record) || bytes_of_ended(&totals) <= max_bytes)
        return STATUS_OK;
    return table_fetch(store, ACCESS_READ,
                       "SELECT" RECORD_COLUMNS "FROM jobs WHERE finished_ms IS NOT NULL"
                       " AND sequence <> coalesce((SELECT sequence FROM jobs"
                       "  WHERE result_bytes > 0"
                       "  ORDER BY finished_ms DESC, sequence DESC LIMIT 1), 0)"
                       " ORDER BY finished_ms LIMIT 1",
                       NULL, record, err);
}
