#include "server/store/postgres/shared.h"

#include <string.h>

#include "server/files/room.h"
#include "server/store/postgres/upkeep.h"

static struct shared_store *as_shared(struct store *store)
{
    return (struct shared_store *)store;
}

static const struct objects *objects_of(struct store *store)
{
    return &as_shared(store)->objects;
}

static struct object result_of(const struct record *record)
{
    return (struct object){record->id, true, record->attempt};
}

static enum status run(struct store *store, const struct statement *statement, struct error *err)
{
    return postgres_run(&as_shared(store)->postgres, statement, err);
}

static enum status open_input(struct store *store, const char *id, size_t index, int *fd,
                              struct error *err)
{
    return objects_get(objects_of(store), (struct object){id, false, (int64_t)index}, fd, err);
}

static enum status count_inputs(struct store *store, const char *id, size_t *count,
                                struct error *err)
{
    struct table_bytes names;
    enum status status = table_read_names(store, id, &names, err);
    *count = 0;
    for (size_t i = 0; i < names.size; i++)
        *count += names.bytes[i] == '\0';
    free(names.bytes);
    return status;
}

static void drop_inputs(struct store *store, const char *id, size_t count)
{
    int64_t index = 0;
    while (index < (int64_t)count &&
           objects_drop(objects_of(store), (struct object){id, false, index}))
        index++;
}

/* The room that the database and the bucket have is not known until they refuse. */
static enum status admit(struct store *store, uint64_t upload_bytes, struct error *err)
{
    if (room_free_bytes(objects_of(store)->config->data_dir) < STORE_FLOOR_BYTES + upload_bytes)
        return error_set(err, STATUS_NO_SPACE, "this replica's data directory is short of room");
    return health_check(&as_shared(store)->health, err);
}

static enum status put_job(struct store *store, const struct store_submission *submission,
                           struct record *stored, struct error *err)
{
    const char *id = submission->record->id;
    int64_t start_ms = record_now_ms();
    *stored = (struct record){0};
    for (size_t i = 0; i < submission->input_count; i++) {
        if (objects_put(objects_of(store), (struct object){id, false, (int64_t)i},
                        submission->inputs[i].fd, err)) {
            drop_inputs(store, id, i);
            return err->status;
        }
    }
    if (record_now_ms() - start_ms > SUBMISSION_GRACE_MS / 2)
        return error_set(err, STATUS_UNREACHABLE, "storing the upload took too long");
    /* The row may be there even if this fails, so the inputs stay. */
    if (table_insert(store, submission, stored, err))
        return err->status;
    if (strcmp(stored->id, id) != 0)
        drop_inputs(store, id, submission->input_count);
    return STATUS_OK;
}

static enum status add(struct store *store, const struct store_submission *submission,
                       struct record *stored, struct error *err)
{
    return health_note(&as_shared(store)->health, put_job(store, submission, stored, err), err);
}

/* What room a full database finds again is for jobs. */
static enum status add_ended(struct store *store, const struct record *record, const char *report,
                             struct error *err)
{
    struct health *health = &as_shared(store)->health;
    if (health_check(health, err) == STATUS_NO_SPACE)
        return STATUS_NO_SPACE;
    enum status status = table_add_ended(store, record, report, err);
    return status == STATUS_NO_SPACE ? health_note(health, status, err) : status;
}

static enum status claim(struct store *store, unsigned lanes, struct record *record,
                         struct error *err)
{
    return table_fetch(
        store, ACCESS_DURABLE,
        "UPDATE jobs SET state = 'running', started_ms = greatest(now_ms(), created_ms),"
        "  attempt = attempt + 1, error = NULL, lease_until_ms = now_ms() + ?"
        " WHERE sequence = (SELECT sequence FROM jobs WHERE state = 'queued'"
        "  AND not_before_ms <= now_ms() AND" RECORD_LANE_BIT "& ? > 0"
        "  ORDER BY crashes = 0, sequence LIMIT 1 FOR UPDATE SKIP LOCKED)"
        " RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_INTEGER(store->lease_ms), SQL_INTEGER(lanes)), record, err);
}

static enum status job_is_lost(struct error *err)
{
    return error_set(err, STATUS_CANCELLED,
                     "the job was cancelled, or this worker has lost its lease on it");
}

static enum status renew(struct store *store, const struct record *record, struct error *err)
{
    int64_t is_held = 0;
    struct statement statement = {ACCESS_DURABLE,
                                  "UPDATE jobs SET lease_until_ms = now_ms() + ?"
                                  " WHERE id = ? AND attempt = ? AND state = 'running' RETURNING 1",
                                  SQL_PARAMETERS(SQL_INTEGER(store->lease_ms), SQL_TEXT(record->id),
                                                 SQL_INTEGER(record->attempt)),
                                  row_read_integer, &is_held};
    if (run(store, &statement, err))
        return err->status;
    return is_held ? STATUS_OK : job_is_lost(err);
}

/* It asks first, as an earlier call for this attempt may have ended the job without knowing. */
static enum status drop_unwanted_result(struct store *store, const struct record *record,
                                        struct error *err)
{
    struct record now;
    if (table_find(store, record->id, &now, err))
        return err->status;
    if (!shared_needs(&now, result_of(record)))
        objects_drop(objects_of(store), result_of(record));
    record_fini(&now);
    return STATUS_OK;
}

static enum status finish(struct store *store, const struct record *record, const char *report,
                          int result_fd, struct error *err)
{
    size_t input_count;
    struct record ended;
    /* The job may have ended even if the last step fails, so the result stays. */
    if (count_inputs(store, record->id, &input_count, err) ||
        (result_fd >= 0 && objects_put(objects_of(store), result_of(record), result_fd, err)) ||
        table_mark_ended(store, record, report, &ended, err))
        return err->status;
    if (!record_exists(&ended))
        return drop_unwanted_result(store, record, err) ? err->status : job_is_lost(err);
    record_fini(&ended);
    drop_inputs(store, record->id, input_count);
    return STATUS_OK;
}

static enum status cancel(struct store *store, const char *id, struct record *record,
                          struct error *err)
{
    size_t input_count;
    *record = (struct record){0};
    if (count_inputs(store, id, &input_count, err) || table_mark_cancelled(store, id, record, err))
        return err->status;
    if (record_exists(record))
        drop_inputs(store, id, input_count);
    return STATUS_OK;
}

static enum status remove_job(struct store *store, const char *id, struct error *err)
{
    struct record removed;
    if (table_fetch(store, ACCESS_DURABLE, "DELETE FROM jobs WHERE id = ? RETURNING" RECORD_COLUMNS,
                    SQL_PARAMETERS(SQL_TEXT(id)), &removed, err))
        return err->status;
    if (removed.result_bytes)
        objects_drop(objects_of(store), result_of(&removed));
    record_fini(&removed);
    return STATUS_OK;
}

static enum status expire_one(struct store *store, int64_t before_ms, uint64_t max_bytes,
                              struct record *removed, struct error *err)
{
    *removed = (struct record){0};
    enum status status = table_find_expired(store, before_ms, max_bytes, removed, err);
    if (record_exists(removed))
        status = remove_job(store, removed->id, err);
    if (status)
        record_fini(removed);
    return status;
}

static enum status read_result(struct store *store, const struct record *record, uint64_t offset,
                               void *buffer, size_t size, struct error *err)
{
    return objects_read(objects_of(store), result_of(record), offset, buffer, size, err);
}

static void destroy(struct store *store)
{
    struct shared_store *shared = as_shared(store);
    if (shared->upkeep)
        upkeep_destroy(shared->upkeep);
    health_fini(&shared->health);
    postgres_fini(&shared->postgres);
    free(shared);
}

static const struct store_ops shared_ops = {
    .admit = admit,
    .add = add,
    .add_ended = add_ended,
    .find = table_find,
    .find_key = table_find_key,
    .list = table_list,
    .totals = table_totals,
    .claim = claim,
    .renew = renew,
    .open_inputs = table_open_inputs,
    .finish = finish,
    .release = table_release,
    .cancel = cancel,
    .remove = remove_job,
    .read_result = read_result,
    .read_report = table_read_report,
    .expire_one = expire_one,
    .claim_callback = table_claim_callback,
    .settle_callback = table_settle_callback,
    .destroy = destroy,
};

static enum status enter_folder(void *objects, const struct cell *row, struct error *err)
{
    return objects_enter(objects, cell_text(row[0]), err);
}

static enum status check_url(void *context, const struct cell *row, struct error *err)
{
    const struct objects *objects = context;
    if (strcmp(cell_text(row[0]), objects->config->store_url) == 0)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "the files of this database's jobs are in %.400s, so store_url must be that",
                     cell_text(row[0]));
}

/* The first URL that works is kept. A replica with another would fail every job that it took. */
static enum status join_bucket(struct shared_store *shared, struct error *err)
{
    struct objects *objects = &shared->objects;
    struct statement enter = {ACCESS_READ, "SELECT folder FROM store", NULL, enter_folder, objects};
    struct statement agree = {
        ACCESS_DURABLE, "UPDATE store SET url = coalesce(url, ?) RETURNING url",
        SQL_PARAMETERS(SQL_TEXT(objects->config->store_url)), check_url, objects};
    if (postgres_run(&shared->postgres, &enter, err))
        return err->status;
    return postgres_run(&shared->postgres, &agree, err);
}

enum status shared_store_create(const struct config *config, struct store **store,
                                struct error *err)
{
    struct shared_store *shared = calloc(1, sizeof *shared);
    if (!shared)
        return error_no_memory(err);
    shared->table = (struct table){{&shared_ops, (int64_t)config->lease_s * 1000}, run, open_input};
    if (objects_init(&shared->objects, config, err) ||
        postgres_init(&shared->postgres, config->database_url, err) || join_bucket(shared, err) ||
        health_init(&shared->health, &shared->postgres, &shared->objects, err) ||
        upkeep_create(shared, &shared->upkeep, err)) {
        destroy(&shared->table.store);
        return err->status;
    }
    *store = &shared->table.store;
    return STATUS_OK;
}
