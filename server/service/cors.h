/* Lets pages from the listed origins use the service. */
#ifndef SERVER_SERVICE_CORS_H
#define SERVER_SERVICE_CORS_H

#include "server/http/route.h"

struct MHD_Response *cors_add_headers(const struct exchange *exchange,
                                      struct MHD_Response *response);

#endif
