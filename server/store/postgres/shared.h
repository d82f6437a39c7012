/* The store of many replicas: rows in PostgreSQL and files in S3. */
#ifndef SERVER_STORE_POSTGRES_SHARED_H
#define SERVER_STORE_POSTGRES_SHARED_H

#include "server/config/config.h"
#include "server/store/store.h"

/* Fails unless both can be reached. Later outages give STATUS_UNREACHABLE. */
MUST_CHECK enum status shared_store_create(const struct config *config, struct store **store,
                                           struct error *err);

#endif
