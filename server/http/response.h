/* Builds responses. NULL means out of memory, and passes through from one step to the next. */
#ifndef SERVER_HTTP_RESPONSE_H
#define SERVER_HTTP_RESPONSE_H

#include <jansson.h>
#include <microhttpd.h>

#define MEDIA_JSON "application/json"

/* Takes the reference to `json`. */
struct MHD_Response *response_from_json(json_t *json, const char *media_type);

struct MHD_Response *response_with_header(struct MHD_Response *response, const char *name,
                                          const char *value);

#endif
