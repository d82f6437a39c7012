/* One connection to PostgreSQL. No call waits for long, even if the server is frozen. */
#ifndef SERVER_STORE_POSTGRES_LINK_H
#define SERVER_STORE_POSTGRES_LINK_H

#include <stdbool.h>

#include <libpq-fe.h>

#include "server/store/statement.h"

/* `link` is NULL after a failure. Close it with PQfinish. */
MUST_CHECK enum status link_open(const char *url, PGconn **link, struct error *err);

/* False if the server has closed it since its last statement. */
bool link_is_open(const PGconn *link);

/*
 * After STATUS_UNREACHABLE the link is of no further use, and a write may or may not take effect.
 * Without parameters, the text may hold several statements; the rows are those of the last.
 */
MUST_CHECK enum status link_run(PGconn *link, const struct statement *statement, struct error *err);

#endif
