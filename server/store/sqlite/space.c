#include "server/store/sqlite/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/files/room.h"
#include "server/monitor/log.h"
#include "server/store/sqlite/local_ops.h"

#define RESERVE_BYTES ((off_t)1 << 20)
#define RESERVE_STEP_BYTES ((off_t)32 << 10)

/* In both indexes, in the database and in its log, with some to spare. */
#define INDEX_BYTES_PER_JOB 160

struct path {
    char text[PATH_MAX + 16];
};

static struct path path_of(const struct space *space, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%.8s", space->folder, name);
    return path;
}

static int open_reserve(const struct space *space, int flags)
{
    struct path path = path_of(space, "reserve");
    return open(path.text, flags | O_WRONLY | O_CLOEXEC, 0600);
}

/* The usual case, in which the database need not be asked. */
static bool has_plenty(const struct space *space, uint64_t wanted_bytes)
{
    struct path path = path_of(space, "jobs.db");
    struct stat info;
    return stat(path.text, &info) == 0 &&
           room_free_bytes(space->folder) >=
               wanted_bytes + (uint64_t)info.st_size + (uint64_t)RESERVE_BYTES;
}

/* In steps, so that it takes as much as there is. */
static void fill_reserve(const struct space *space)
{
    struct stat info;
    if (fstat(space->reserve_fd, &info) != 0)
        return;
    off_t size = info.st_size;
    while (size < RESERVE_BYTES && !posix_fallocate(space->reserve_fd, size, RESERVE_STEP_BYTES))
        size += RESERVE_STEP_BYTES;
}

static bool empty_reserve(const struct space *space)
{
    return space->reserve_fd >= 0 && ftruncate(space->reserve_fd, 0) == 0;
}

void space_begin_start(struct space *space)
{
    space->reserve_fd = open_reserve(space, 0);
    if (room_free_bytes(space->folder) < (uint64_t)RESERVE_BYTES)
        empty_reserve(space);
}

enum status space_end_start(struct local_store *local, struct error *err)
{
    struct space *space = &local->space;
    if (space->reserve_fd < 0)
        space->reserve_fd = open_reserve(space, O_CREAT);
    if (space->reserve_fd < 0)
        return file_error(err, "create the reserve in", space->folder);
    space_tend(local);
    return STATUS_OK;
}

void space_fini(struct space *space)
{
    if (space->reserve_fd < 0)
        return;
    fill_reserve(space); /* With what the database's log has held of it. */
    close(space->reserve_fd);
}

bool space_lend(struct space *space, enum status status)
{
    if (status != STATUS_NO_SPACE)
        return false;
    pthread_mutex_lock(&space->lock);
    empty_reserve(space);
    return true;
}

void space_reclaim(struct space *space)
{
    fill_reserve(space);
    pthread_mutex_unlock(&space->lock);
}

/* Returns the free room, which it adds to if the database and `wanted_bytes` together exceed it. */
static uint64_t make_room(struct local_store *local, uint64_t wanted_bytes,
                          const struct usage *usage)
{
    struct space *space = &local->space;
    pthread_mutex_lock(&space->lock);
    fill_reserve(space);
    uint64_t free_bytes = room_free_bytes(space->folder);
    if (free_bytes < wanted_bytes + usage->live_bytes + usage->spare_bytes) {
        uint64_t room_bytes = free_bytes + (uint64_t)RESERVE_BYTES;
        if (database_can_shrink(usage, room_bytes) && empty_reserve(space))
            database_shrink(&local->database, usage, room_bytes);
        database_trim_log(&local->database);
        fill_reserve(space);
        free_bytes = room_free_bytes(space->folder);
    }
    pthread_mutex_unlock(&space->lock);
    return free_bytes;
}

static enum status add_indexes(struct local_store *local, uint64_t free_bytes, struct error *err)
{
    int64_t job_count = 0;
    struct statement count = {ACCESS_READ, "SELECT sum(jobs) FROM totals", NULL, row_read_integer,
                              &job_count};
    if (database_run(&local->database, &count, err))
        return err->status;
    if (free_bytes < STORE_FLOOR_BYTES + (uint64_t)job_count * INDEX_BYTES_PER_JOB)
        return STATUS_OK;
    struct statement first = {.access = ACCESS_WRITE, .sql = INDEX_BY_SOURCE};
    struct statement second = {.access = ACCESS_WRITE, .sql = INDEX_BY_SOURCE_AND_STATE};
    if (database_run(&local->database, &first, err) || database_run(&local->database, &second, err))
        return err->status;
    local->space.has_indexes = true;
    return STATUS_OK;
}

void space_tend(struct local_store *local)
{
    struct usage usage = {0};
    struct error err;
    enum status status = has_plenty(&local->space, STORE_FLOOR_BYTES)
                             ? STATUS_OK
                             : database_measure(&local->database, &usage, &err);
    uint64_t free_bytes = make_room(local, STORE_FLOOR_BYTES, &usage);
    pthread_mutex_lock(&local->space.lock);
    if (!status && !local->space.has_indexes)
        status = add_indexes(local, free_bytes, &err);
    pthread_mutex_unlock(&local->space.lock);
    if (status)
        log_store_trouble(NULL, &err);
}

static enum status refuse_job(struct local_store *local, uint64_t free_bytes, uint64_t needed_bytes,
                              struct error *err)
{
    struct store_totals totals;
    if (table_totals(&local->table.store, &totals, err))
        return err->status;
    return error_set(err, STATUS_NO_SPACE,
                     "the service's disk has %" PRIu64 " bytes free, and needs %" PRIu64
                     " to take the job and still make results; ended jobs hold %" PRIu64
                     " bytes and queued ones %" PRIu64,
                     free_bytes, needed_bytes,
                     totals.bytes[STATE_SUCCEEDED] + totals.bytes[STATE_FAILED],
                     totals.bytes[STATE_QUEUED]);
}

/* A job that ends trades its inputs for a result, so room for the largest result lets all end. */
enum status space_admit_job(struct local_store *local, uint64_t input_bytes,
                            uint64_t unwritten_bytes, struct error *err)
{
    int64_t result_bytes = 0;
    struct statement largest = {
        ACCESS_READ,
        "SELECT max(coalesce(max(stored_bytes), 0), ?) FROM jobs WHERE state = 'queued'",
        SQL_PARAMETERS(SQL_INTEGER((int64_t)input_bytes)), row_read_integer, &result_bytes};
    if (database_run(&local->database, &largest, err))
        return err->status;
    uint64_t needed_bytes = STORE_FLOOR_BYTES + unwritten_bytes + (uint64_t)result_bytes;
    if (room_free_bytes(local->space.folder) >= needed_bytes + (uint64_t)RESERVE_BYTES)
        return STATUS_OK;
    struct usage usage;
    if (database_measure(&local->database, &usage, err))
        return err->status;
    uint64_t free_bytes = make_room(local, needed_bytes, &usage);
    return free_bytes >= needed_bytes ? STATUS_OK
                                      : refuse_job(local, free_bytes, needed_bytes, err);
}

enum status space_admit_history(struct local_store *local, uint64_t size_bytes, struct error *err)
{
    /* The record is in the log as well as in the database, and then counts as part of that. */
    uint64_t wanted_bytes = STORE_FLOOR_BYTES + 3 * size_bytes;
    if (has_plenty(&local->space, wanted_bytes))
        return STATUS_OK;
    struct usage usage;
    if (database_measure(&local->database, &usage, err))
        return err->status;
    if (make_room(local, wanted_bytes, &usage) >= wanted_bytes + usage.live_bytes)
        return STATUS_OK;
    return error_set(err, STATUS_NO_SPACE,
                     "the job goes unrecorded, so that the disk keeps room for work");
}
