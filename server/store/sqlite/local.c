#include "server/store/sqlite/local.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/store/sqlite/local_ops.h"
#include "server/store/sqlite/schema.h"

#define ROOT_NAME "jobs"

static void destroy(struct store *store)
{
    struct local_store *local = as_local(store);
    database_fini(&local->database);
    space_fini(&local->space);
    if (local->files_fd >= 0)
        close(local->files_fd);
    free(local);
}

static enum status run(struct store *store, const struct statement *statement, struct error *err)
{
    return database_run(&as_local(store)->database, statement, err);
}

static const struct store_ops local_ops = {
    .admit = local_admit,
    .add = local_add,
    .add_ended = local_add_ended,
    .find = table_find,
    .find_key = table_find_key,
    .list = table_list,
    .totals = table_totals,
    .claim = local_claim,
    .open_inputs = table_open_inputs,
    .finish = local_finish,
    .release = table_release,
    .cancel = local_cancel,
    .remove = local_remove,
    .open_result = local_open_result,
    .read_report = table_read_report,
    .expire_one = local_expire_one,
    .renew = local_renew,
    .claim_callback = table_claim_callback,
    .settle_callback = table_settle_callback,
    .destroy = destroy,
};

static enum status open_folders(struct local_store *local, const char *data_dir, struct error *err)
{
    int parent = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return file_error(err, "open", data_dir);
    int root;
    enum status status = folder_open(parent, ROOT_NAME, &root, err);
    close(parent);
    if (status)
        return status;
    status = folder_open(root, "files", &local->files_fd, err);
    close(root);
    return status;
}

/* The kernel drops the lock with the process, so a crash leaves none behind. */
static enum status lock(const struct local_store *local, const char *data_dir, struct error *err)
{
    if (flock(local->files_fd, LOCK_EX | LOCK_NB) == 0)
        return STATUS_OK;
    if (errno != EWOULDBLOCK)
        return file_error(err, "lock", data_dir);
    return error_set(err, STATUS_IO,
                     "another onnxfuse is using %.400s; give each instance its own --data-dir",
                     data_dir);
}

static enum status open_database(struct local_store *local, const char *data_dir, struct error *err)
{
    char *path;
    /* SQLite would take a relative path that starts with "file:" for a URI. */
    if (asprintf(&path, "%s%s/" ROOT_NAME "/jobs.db", data_dir[0] == '/' ? "" : "./", data_dir) < 0)
        return error_no_memory(err);
    snprintf(local->space.folder, sizeof local->space.folder, "%s/" ROOT_NAME, data_dir);
    space_begin_start(&local->space);
    enum status status = database_init(&local->database, path, &local_schema, err);
    free(path);
    return status;
}

static enum status is_needed(void *store, const char *id, bool is_result, bool *needed,
                             struct error *err)
{
    struct record record;
    enum status status = table_find(store, id, &record, err);
    *needed =
        is_result ? record.result_bytes > 0 : record_exists(&record) && !record_has_ended(&record);
    record_fini(&record);
    return status;
}

enum status local_store_create(const char *data_dir, struct store **store, struct error *err)
{
    struct local_store *local = malloc(sizeof *local);
    if (!local)
        return error_no_memory(err);
    *local = (struct local_store){.table = {{.ops = &local_ops}, run, local_open_input},
                                  .files_fd = -1,
                                  .space = {.lock = PTHREAD_MUTEX_INITIALIZER, .reserve_fd = -1}};
    /* A clean stop leaves no job running, so any that is was cut off by a crash. */
    /* The first sweep makes room for the recovery; the second is for the jobs that it fails. */
    if (open_folders(local, data_dir, err) || lock(local, data_dir, err) ||
        open_database(local, data_dir, err) ||
        folder_sweep(local->files_fd, is_needed, local, err) ||
        table_recover(&local->table.store, record_now_ms(), err) ||
        folder_sweep(local->files_fd, is_needed, local, err) || space_end_start(local, err)) {
        destroy(&local->table.store);
        return err->status;
    }
    *store = &local->table.store;
    return STATUS_OK;
}
