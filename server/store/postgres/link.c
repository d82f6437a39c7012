#include "server/store/postgres/link.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "optimizer/base/clock.h"
#include "server/base/json_print.h"

/* Longer than statement_timeout, so that a server that is merely busy can say so. */
#define ANSWER_TIMEOUT_S 10

/* Our tables have a schema to themselves, as MLflow's database has a table of jobs too. */
#define SESSION_SETTINGS                                                                           \
    "SET search_path = onnxfuse; SET statement_timeout = '8s';"                                    \
    "SET idle_in_transaction_session_timeout = '5s';"                                              \
    "SET default_transaction_isolation = 'read committed'"

#define PARAMETERS_MAX 16

enum { OID_BYTEA = 17, OID_INT8 = 20, OID_TEXT = 25 };

struct arguments {
    int count;
    Oid types[PARAMETERS_MAX];
    const char *values[PARAMETERS_MAX];
    int sizes[PARAMETERS_MAX], is_binary[PARAMETERS_MAX];
    char *owned[PARAMETERS_MAX];
};

static enum status fail(enum status status, const char *message, struct error *err)
{
    return error_set(err, status, "cannot use the job database: %.*s", (int)strcspn(message, "\n"),
                     message);
}

static enum status lost(const PGconn *link, struct error *err)
{
    return fail(STATUS_UNREACHABLE, PQerrorMessage(link), err);
}

static enum status status_of(const char *sqlstate)
{
    /* Connection, a standby's refusal to write, rollback, resources, shutdown and time-out. */
    static const char *const passing[] = {"08", "25", "40", "53", "57"};
    if (!sqlstate)
        return STATUS_UNREACHABLE;
    if (strcmp(sqlstate, "53100") == 0)
        return STATUS_NO_SPACE;
    for (size_t i = 0; i < COUNT_OF(passing); i++) {
        if (strncmp(sqlstate, passing[i], 2) == 0)
            return STATUS_UNREACHABLE;
    }
    return STATUS_IO;
}

/* False when out of memory. */
static bool add_argument(struct arguments *all, const struct parameter *parameter)
{
    int i = all->count++;
    all->types[i] = OID_TEXT;
    all->values[i] = parameter->pointer;
    if (parameter->type == PARAMETER_BLOB) {
        all->types[i] = OID_BYTEA;
        all->sizes[i] = (int)parameter->number;
        all->is_binary[i] = 1;
        return parameter->number <= INT_MAX;
    }
    if (parameter->type == PARAMETER_INTEGER) {
        all->types[i] = OID_INT8;
        if (asprintf(&all->owned[i], "%lld", (long long)parameter->number) < 0)
            all->owned[i] = NULL;
    } else if (parameter->type == PARAMETER_JSON && parameter->pointer) {
        all->owned[i] = json_text(parameter->pointer, JSON_COMPACT);
    } else {
        return true;
    }
    all->values[i] = all->owned[i];
    return all->owned[i] != NULL;
}

/* Turns ?N into $N, and a bare ? into the number after the highest so far, as SQLite does. */
static char *number_parameters(const char *sql)
{
    char *text = malloc(3 * strlen(sql) + 1);
    if (!text)
        return NULL;
    char *end = text;
    for (long highest = 0; *sql; sql++) {
        *end++ = (char)(*sql == '?' ? '$' : *sql);
        if (*sql != '?')
            continue;
        long number = sql[1] >= '1' && sql[1] <= '9' ? strtol(sql + 1, NULL, 10) : 0;
        if (!number)
            end += snprintf(end, 3, "%ld", ++highest);
        else if (number > highest)
            highest = number;
    }
    *end = '\0';
    return text;
}

static enum status send_statement(PGconn *link, const struct statement *statement,
                                  struct error *err)
{
    if (!statement->parameters)
        return PQsendQuery(link, statement->sql) ? STATUS_OK : lost(link, err);
    struct arguments all = {0};
    char *sql = number_parameters(statement->sql);
    bool is_whole = sql != NULL;
    for (const struct parameter *at = statement->parameters; is_whole && at->type != PARAMETER_END;
         at++)
        is_whole = all.count < PARAMETERS_MAX && add_argument(&all, at);
    enum status status = is_whole ? STATUS_OK : error_no_memory(err);
    if (!status && !PQsendQueryParams(link, sql, all.count, all.types, all.values, all.sizes,
                                      all.is_binary, 0))
        status = lost(link, err);
    for (int i = 0; i < all.count; i++)
        free(all.owned[i]);
    free(sql);
    return status;
}

/* Until PQgetResult would not block. */
static enum status await_result(PGconn *link, double deadline_s, struct error *err)
{
    for (;;) {
        int unsent = PQflush(link);
        if (unsent < 0)
            return lost(link, err);
        if (!unsent && !PQisBusy(link))
            return STATUS_OK;
        double left_s = deadline_s - monotonic_s();
        struct pollfd peer = {PQsocket(link), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int ready = poll(&peer, 1, left_s > 0 ? (int)(left_s * 1000) : 0);
        if (ready == 0 || (ready < 0 && errno != EINTR))
            return fail(STATUS_UNREACHABLE, "it does not answer", err);
        if (!PQconsumeInput(link))
            return lost(link, err);
    }
}

/* A blob comes as \x and hexadecimal digits. */
static char *decode_blob(struct cell *cell)
{
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)cell->bytes, &cell->size);
    char *ended = bytes ? calloc(cell->size + 1, 1) : NULL;
    if (ended)
        memcpy(ended, bytes, cell->size);
    PQfreemem(bytes);
    cell->bytes = ended;
    return ended;
}

static enum status take_row(const PGresult *result, int index, const struct statement *statement,
                            struct error *err)
{
    struct cell row[ROW_CELLS_MAX] = {0};
    char *blobs[ROW_CELLS_MAX] = {0};
    bool is_whole = true;
    for (int i = 0; i < PQnfields(result) && i < ROW_CELLS_MAX; i++) {
        if (PQgetisnull(result, index, i))
            continue;
        row[i] = (struct cell){PQgetvalue(result, index, i), (size_t)PQgetlength(result, index, i)};
        if (PQftype(result, i) == OID_BYTEA) {
            blobs[i] = decode_blob(&row[i]);
            is_whole = is_whole && blobs[i];
        }
    }
    enum status status =
        is_whole ? statement->on_row(statement->context, row, err) : error_no_memory(err);
    for (size_t i = 0; i < ROW_CELLS_MAX; i++)
        free(blobs[i]);
    return status;
}

static enum status take_result(const PGresult *result, const struct statement *statement,
                               struct error *err)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        return fail(status_of(PQresultErrorField(result, PG_DIAG_SQLSTATE)),
                    PQresultErrorMessage(result), err);
    enum status status = STATUS_OK;
    for (int i = 0; !status && statement->on_row && i < PQntuples(result); i++)
        status = take_row(result, i, statement, err);
    return status;
}

enum status link_run(PGconn *link, const struct statement *statement, struct error *err)
{
    double deadline_s = monotonic_s() + ANSWER_TIMEOUT_S;
    PGresult *last = NULL;
    enum status status = send_statement(link, statement, err);
    /* The rows count only once the commit, which follows them, has not failed. */
    while (!status) {
        status = await_result(link, deadline_s, err);
        PGresult *next = status ? NULL : PQgetResult(link);
        if (!next)
            break;
        PQclear(last);
        last = next;
    }
    if (!status)
        status = take_result(last, statement, err);
    PQclear(last);
    return status;
}

bool link_is_open(const PGconn *link)
{
    /* All that a server says unasked is goodbye. */
    struct pollfd peer = {PQsocket(link), POLLIN, 0};
    return PQstatus(link) == CONNECTION_OK && poll(&peer, 1, 0) == 0;
}

/* libpq would print them amid the log's JSON. */
static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* libpq's own complaint may quote the password, and it takes other text for a database's name. */
static enum status check_url(const char *url, struct error *err)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return error_set(err, STATUS_INVALID_OPTION,
                         "database_url must look like postgresql://USER:PASSWORD@HOST/DATABASE");
    PQconninfoFree(options);
    return STATUS_OK;
}

enum status link_open(const char *url, PGconn **link, struct error *err)
{
    /* The URL overrides what comes before it. SQL_ASCII passes text through unconverted. */
    const char *const keys[] = {"connect_timeout", "application_name", "dbname", "client_encoding",
                                NULL};
    const char *const values[] = {"5", "onnxfuse", url, "SQL_ASCII", NULL};
    *link = NULL;
    if (check_url(url, err))
        return err->status;
    PGconn *opened = PQconnectdbParams(keys, values, 1);
    if (!opened)
        return error_no_memory(err);
    PQsetNoticeProcessor(opened, ignore_notice, NULL);
    enum status status = PQstatus(opened) == CONNECTION_OK && PQsetnonblocking(opened, 1) == 0
                             ? link_run(opened, &(struct statement){.sql = SESSION_SETTINGS}, err)
                             : lost(opened, err);
    if (status)
        PQfinish(opened);
    else
        *link = opened;
    return status;
}
