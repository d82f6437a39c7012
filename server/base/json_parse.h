/* Reading JSON text. Use it in place of json_loads, which is unsafe when memory runs out. */
#ifndef SERVER_BASE_JSON_PARSE_H
#define SERVER_BASE_JSON_PARSE_H

#include <jansson.h>

#include "optimizer/base/status.h"

/* Fails only for lack of memory. Bad syntax leaves `json` NULL and fills `flaw`, if there is one.
 */
MUST_CHECK enum status json_parse(const char *text, size_t size, size_t flags, json_t **json,
                                  json_error_t *flaw, struct error *err);

#endif
