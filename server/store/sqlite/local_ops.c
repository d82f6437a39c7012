#include "server/store/sqlite/local_ops.h"

#include <errno.h>
#include <string.h>

enum status local_admit(struct store *store, uint64_t upload_bytes, struct error *err)
{
    return space_admit_job(as_local(store), upload_bytes, upload_bytes, err);
}

enum status local_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err)
{
    uint64_t size_bytes = (report ? strlen(report) : 0) +
                          (record->error ? json_dumpb(record->error, NULL, 0, JSON_COMPACT) : 0);
    if (space_admit_history(as_local(store), size_bytes, err))
        return err->status;
    return table_add_ended(store, record, report, err);
}

static enum status keep_inputs(int folder, const struct store_submission *submission,
                               struct error *err)
{
    for (size_t i = 0; i < submission->input_count; i++) {
        if (folder_keep(folder, submission->record->id, i, submission->inputs[i].fd, err))
            return err->status;
    }
    return folder_sync(folder, err);
}

enum status local_add(struct store *store, const struct store_submission *submission,
                      struct record *stored, struct error *err)
{
    int folder = as_local(store)->files_fd;
    *stored = (struct record){0};
    int64_t input_bytes;
    if (table_measure_inputs(submission, &input_bytes, err) ||
        space_admit_job(as_local(store), (uint64_t)input_bytes, 0, err))
        return err->status;
    enum status status = keep_inputs(folder, submission, err);
    if (!status)
        status = table_insert(store, submission, stored, err);
    if (strcmp(stored->id, submission->record->id) != 0)
        folder_drop_inputs(folder, submission->record->id);
    return status;
}

enum status local_claim(struct store *store, unsigned lanes, struct record *record,
                        struct error *err)
{
    return table_fetch(
        store, ACCESS_WRITE,
        "UPDATE jobs SET state = 'running', started_ms = ?1, attempt = attempt + 1, error = NULL"
        " WHERE sequence = (SELECT sequence FROM jobs WHERE state = 'queued'"
        "  AND not_before_ms <= ?1 AND" RECORD_LANE_BIT "& ?2 > 0"
        "  ORDER BY crashes = 0, sequence LIMIT 1)"
        " RETURNING" RECORD_COLUMNS,
        SQL_PARAMETERS(SQL_INTEGER(record_now_ms()), SQL_INTEGER(lanes)), record, err);
}

enum status local_renew(struct store *store, const struct record *record, struct error *err)
{
    struct record now;
    enum status status = table_find(store, record->id, &now, err);
    if (!status && (now.state != STATE_RUNNING || now.attempt != record->attempt))
        status = error_set(err, STATUS_CANCELLED, "this worker no longer has the job");
    record_fini(&now);
    return status;
}

enum status local_finish(struct store *store, const struct record *record, const char *report,
                         int result_fd, struct error *err)
{
    int folder = as_local(store)->files_fd;
    struct record ended = {0};
    bool is_kept =
        result_fd < 0 || (!folder_keep(folder, record->id, FOLDER_RESULT, result_fd, err) &&
                          !folder_sync(folder, err));
    enum status status =
        is_kept ? table_mark_ended(store, record, report, &ended, err) : err->status;
    if (record_exists(&ended))
        folder_drop_inputs(folder, record->id);
    else
        folder_drop_result(folder, record->id);
    record_fini(&ended);
    return status;
}

enum status local_cancel(struct store *store, const char *id, struct record *record,
                         struct error *err)
{
    enum status status = table_mark_cancelled(store, id, record, err);
    bool is_lent = space_lend(&as_local(store)->space, status);
    if (is_lent)
        status = table_mark_cancelled(store, id, record, err);
    if (record_exists(record))
        folder_drop_inputs(as_local(store)->files_fd, id);
    if (is_lent)
        space_reclaim(&as_local(store)->space);
    return status;
}

static enum status remove_job(struct store *store, const char *id, enum access access,
                              struct error *err)
{
    enum status status = table_delete(store, id, access, err);
    bool is_lent = space_lend(&as_local(store)->space, status);
    if (is_lent)
        status = table_delete(store, id, access, err);
    if (!status)
        folder_drop_result(as_local(store)->files_fd, id);
    if (is_lent)
        space_reclaim(&as_local(store)->space);
    return status;
}

enum status local_remove(struct store *store, const char *id, struct error *err)
{
    return remove_job(store, id, ACCESS_DURABLE, err);
}

enum status local_expire_one(struct store *store, int64_t before_ms, uint64_t max_bytes,
                             struct record *removed, struct error *err)
{
    *removed = (struct record){0};
    enum status status = table_find_expired(store, before_ms, max_bytes, removed, err);
    if (!status && !record_exists(removed))
        space_tend(as_local(store));
    /* Without a file to remove, it does no harm if a power cut brings the row back. */
    if (record_exists(removed))
        status = remove_job(store, removed->id,
                            removed->result_bytes ? ACCESS_DURABLE : ACCESS_WRITE, err);
    /* Its time is up in any case, and this makes room for the next try. */
    if (record_exists(removed) && status == STATUS_NO_SPACE)
        folder_drop_result(as_local(store)->files_fd, removed->id);
    if (status)
        record_fini(removed);
    return status;
}

enum status local_open_input(struct store *store, const char *id, size_t index, int *fd,
                             struct error *err)
{
    *fd = folder_open_file(as_local(store)->files_fd, id, index);
    return *fd < 0 ? error_from_errno(err, "open a stored input") : STATUS_OK;
}

enum status local_open_result(struct store *store, const char *id, int *fd, struct error *err)
{
    *fd = folder_open_file(as_local(store)->files_fd, id, FOLDER_RESULT);
    return *fd >= 0 || errno == ENOENT ? STATUS_OK : error_from_errno(err, "open the result");
}
