/* Remembers that a job could not be stored, until a trial shows that one could be again. */
#ifndef SERVER_STORE_POSTGRES_HEALTH_H
#define SERVER_STORE_POSTGRES_HEALTH_H

#include "server/base/ticker.h"
#include "server/store/postgres/database.h"
#include "server/store/postgres/objects.h"

struct health {
    struct postgres *postgres;
    const struct objects *objects;
    struct ticker trials;
    pthread_mutex_t lock;
    struct error refusal; /* Its status is STATUS_OK while all is well. */
};

MUST_CHECK enum status health_init(struct health *health, struct postgres *postgres,
                                   const struct objects *objects, struct error *err);

/* Takes the outcome of a try to store a job, and passes it on. */
enum status health_note(struct health *health, enum status status, const struct error *err);

/* Waits for no server. */
MUST_CHECK enum status health_check(struct health *health, struct error *err);

/* Takes a zeroed one too. */
void health_fini(struct health *health);

#endif
