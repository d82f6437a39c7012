/* The tables of the local store. postgres/schema.c has their counterparts. */
#ifndef SERVER_STORE_SQLITE_SCHEMA_H
#define SERVER_STORE_SQLITE_SCHEMA_H

#include "server/store/schema.h"

extern const struct schema local_schema;

#endif
