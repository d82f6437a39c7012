/*
 * The shared store from inside. An object is written before the row that needs it, and removed only
 * once the database has said that no row does. So a failure can leave an object too many, which a
 * sweep removes, but never one too few.
 */
#ifndef SERVER_STORE_POSTGRES_SHARED_OPS_H
#define SERVER_STORE_POSTGRES_SHARED_OPS_H

#include "server/store/postgres/database.h"
#include "server/store/postgres/health.h"
#include "server/store/postgres/objects.h"
#include "server/store/table.h"

/* Inputs without a row may belong to a submission that is under way, until they are this old. */
#define SUBMISSION_GRACE_MS (INT64_C(24) * 3600 * 1000)

struct shared_store {
    struct table table;
    struct postgres postgres;
    struct objects objects;
    struct health health;
    struct upkeep *upkeep;
};

/* Once false it stays false, unless the object is an input and the record is of no job. */
static inline bool shared_needs(const struct record *record, struct object object)
{
    if (!object.is_result)
        return record_exists(record) && !record_has_ended(record);
    return object.number == record->attempt &&
           (record->state == STATE_RUNNING || record->result_bytes > 0);
}

#endif
