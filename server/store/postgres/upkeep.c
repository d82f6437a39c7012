#include "server/store/postgres/upkeep.h"

#include "server/base/ticker.h"
#include "server/monitor/log.h"

#define SWEEP_PERIOD_MS (INT64_C(24) * 3600 * 1000)
#define SWEEP_RETRY_MS (INT64_C(3600) * 1000)

/* A sweep is long, so it has a thread of its own. */
struct upkeep {
    struct shared_store *shared;
    struct ticker recovery, sweeps;
    int64_t seen_ms, steady_since_ms; /* By the database's clock. */
};

/*
 * Nobody can renew a lease while the database is away. So none is taken away until this replica has
 * seen the database answer steadily for a whole lease, in which a live worker renews it.
 */
static void recover_jobs(void *context)
{
    struct upkeep *upkeep = context;
    struct store *store = &upkeep->shared->table.store;
    int64_t now_ms = 0;
    struct error err;
    struct statement clock = {ACCESS_READ, "SELECT now_ms()", NULL, row_read_integer, &now_ms};
    enum status status = postgres_run(&upkeep->shared->postgres, &clock, &err);
    if (now_ms - upkeep->seen_ms > store->lease_ms / 2)
        upkeep->steady_since_ms = now_ms;
    /* The time goes along, as a database that freezes now would run the statement much later. */
    if (!status && now_ms - upkeep->steady_since_ms >= store->lease_ms)
        status = table_recover(store, now_ms, &err);
    upkeep->seen_ms = status ? 0 : now_ms;
    if (status)
        log_store_trouble(NULL, &err);
}

static enum status sweep_object(void *context, struct object object, int64_t modified_ms,
                                struct error *err)
{
    struct upkeep *upkeep = context;
    struct record record;
    if (atomic_load(&upkeep->sweeps.is_stopping))
        return error_set(err, STATUS_CANCELLED, "the service is stopping");
    if (table_find(&upkeep->shared->table.store, object.id, &record, err))
        return err->status;
    bool may_get_row = !object.is_result && !record_exists(&record) &&
                       record_now_ms() - modified_ms < SUBMISSION_GRACE_MS;
    if (!may_get_row && !shared_needs(&record, object))
        objects_drop(&upkeep->shared->objects, object);
    record_fini(&record);
    return STATUS_OK;
}

/* One replica gets each turn. If it does not see the sweep through, the next comes sooner. */
static enum status sweep_if_due(struct upkeep *upkeep, struct error *err)
{
    struct shared_store *shared = upkeep->shared;
    int64_t is_due = 0;
    struct statement take_turn = {
        ACCESS_WRITE,
        "UPDATE store SET sweep_due_ms = now_ms() + ? WHERE sweep_due_ms <= now_ms() RETURNING 1",
        SQL_PARAMETERS(SQL_INTEGER(SWEEP_RETRY_MS)), row_read_integer, &is_due};
    struct statement rest = {.sql = "UPDATE store SET sweep_due_ms = now_ms() + ?",
                             .parameters = SQL_PARAMETERS(SQL_INTEGER(SWEEP_PERIOD_MS))};
    enum status status = postgres_run(&shared->postgres, &take_turn, err);
    if (status || !is_due)
        return status;
    if (objects_list(&shared->objects, &upkeep->sweeps.is_stopping, sweep_object, upkeep, err))
        return err->status;
    return postgres_run(&shared->postgres, &rest, err);
}

static void sweep(void *upkeep)
{
    struct error err;
    if (sweep_if_due(upkeep, &err) && err.status != STATUS_CANCELLED)
        log_store_trouble(NULL, &err);
}

enum status upkeep_create(struct shared_store *shared, struct upkeep **upkeep, struct error *err)
{
    struct upkeep *created = calloc(1, sizeof *created);
    if (!created)
        return error_no_memory(err);
    created->shared = shared;
    int64_t lease_ms = shared->table.store.lease_ms;
    if (ticker_start(&created->recovery, lease_ms / STORE_RENEWALS_PER_LEASE, recover_jobs, created,
                     err) ||
        ticker_start(&created->sweeps, lease_ms, sweep, created, err)) {
        upkeep_destroy(created);
        return err->status;
    }
    *upkeep = created;
    return STATUS_OK;
}

void upkeep_destroy(struct upkeep *upkeep)
{
    ticker_stop(&upkeep->recovery);
    ticker_stop(&upkeep->sweeps);
    free(upkeep);
}
