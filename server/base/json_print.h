/* Writing JSON as text. */
#ifndef SERVER_BASE_JSON_PRINT_H
#define SERVER_BASE_JSON_PRINT_H

#include <jansson.h>

/*
 * In place of json_dumps, which returns broken text if memory runs out in the middle of a key.
 * The caller frees it. NULL when out of memory, or if `json` is.
 */
char *json_text(const json_t *json, size_t flags);

/* Like json_text, but indented and with a newline in place of the NUL. Releases `json`. */
char *json_print_take(json_t *json, size_t *size);

#endif
