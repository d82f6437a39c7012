#include "server/store/postgres/health.h"

#define TRIAL_PERIOD_MS 1000

/* The exception takes the row back. */
#define TRIAL_INSERT                                                                               \
    "DO $$ BEGIN INSERT INTO jobs (id, source, state, created_ms, stored_bytes, options)"          \
    "  VALUES (gen_random_uuid(), 'jobs', 'cancelled', 0, 0, '{}');"                               \
    " RAISE SQLSTATE 'OF000'; EXCEPTION WHEN SQLSTATE 'OF000' THEN NULL; END $$"

static void try_again(void *context)
{
    struct health *health = context;
    struct error err;
    if (!health_check(health, &err))
        return;
    struct statement insert = {.access = ACCESS_WRITE, .sql = TRIAL_INSERT};
    enum status status = postgres_run(health->postgres, &insert, &err);
    if (!status)
        status = objects_try(health->objects, &health->trials.is_stopping, &err);
    health_note(health, status, &err);
}

enum status health_init(struct health *health, struct postgres *postgres,
                        const struct objects *objects, struct error *err)
{
    *health = (struct health){
        .postgres = postgres, .objects = objects, .lock = PTHREAD_MUTEX_INITIALIZER};
    return ticker_start(&health->trials, TRIAL_PERIOD_MS, try_again, health, err);
}

enum status health_note(struct health *health, enum status status, const struct error *err)
{
    pthread_mutex_lock(&health->lock);
    health->refusal = status ? *err : (struct error){0};
    pthread_mutex_unlock(&health->lock);
    return status;
}

enum status health_check(struct health *health, struct error *err)
{
    pthread_mutex_lock(&health->lock);
    *err = health->refusal;
    pthread_mutex_unlock(&health->lock);
    return err->status;
}

void health_fini(struct health *health)
{
    ticker_stop(&health->trials);
}
