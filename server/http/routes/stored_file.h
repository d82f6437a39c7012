/* Sends a result from a store that keeps it as a file. */
#ifndef SERVER_HTTP_ROUTES_STORED_FILE_H
#define SERVER_HTTP_ROUTES_STORED_FILE_H

#include "server/http/route.h"

/* The bytes from `start` up to `end`. It sets the exchange's problem if the file is not whole. */
struct MHD_Response *stored_file_response(struct exchange *exchange, struct store *store,
                                          const struct record *record, uint64_t start,
                                          uint64_t end);

#endif
