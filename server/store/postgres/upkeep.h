/* Puts right what dead replicas have left in the shared store: running jobs, and stray objects. */
#ifndef SERVER_STORE_POSTGRES_UPKEEP_H
#define SERVER_STORE_POSTGRES_UPKEEP_H

#include "server/store/postgres/shared_ops.h"

MUST_CHECK enum status upkeep_create(struct shared_store *shared, struct upkeep **upkeep,
                                     struct error *err);
void upkeep_destroy(struct upkeep *upkeep);

#endif
