/* Which versions of a store's tables this program opens, and how each gets to the current one. */
#ifndef SERVER_STORE_SCHEMA_H
#define SERVER_STORE_SCHEMA_H

#include <stdint.h>

#include "optimizer/base/status.h"

/* A change to the tables is made in `creation`, and appended to `migrations`. Both end with NULL.
 */
struct schema {
    const char *const *creation;   /* The SQL that makes a new store, at the current version. */
    int64_t oldest_version;        /* That of the first release. */
    const char *const *migrations; /* Each leads to the next version, from the oldest on. */
    const char *place;             /* What a message calls the store's location. */
};

int64_t schema_version(const struct schema *schema);

/* The SQL, ending with NULL, that brings a store of version `found` up to date. A new one has 0. */
MUST_CHECK enum status schema_steps(const struct schema *schema, int64_t found,
                                    const char *const **steps, struct error *err);

#endif
