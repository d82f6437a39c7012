/* The tables of the shared store. sqlite/schema.c has their counterparts. */
#ifndef SERVER_STORE_POSTGRES_SCHEMA_H
#define SERVER_STORE_POSTGRES_SCHEMA_H

#include "server/store/postgres/link.h"

/* Replicas that start together take turns. After a failure the link must be closed. */
MUST_CHECK enum status postgres_migrate(PGconn *link, struct error *err);

#endif
