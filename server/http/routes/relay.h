/* Passes a result from a remote store on to a client, a piece at a time. */
#ifndef SERVER_HTTP_ROUTES_RELAY_H
#define SERVER_HTTP_ROUTES_RELAY_H

#include "server/http/route.h"

/* The bytes from `start` up to `end`. It sets the exchange's problem if the first cannot be read.
 */
struct MHD_Response *relay_response(struct exchange *exchange, struct store *store,
                                    const struct record *record, uint64_t start, uint64_t end);

#endif
