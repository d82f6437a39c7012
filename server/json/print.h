/* JSON as the program prints it: indented, and ending in a newline. */
#ifndef SERVER_JSON_PRINT_H
#define SERVER_JSON_PRINT_H

#include <jansson.h>

/* Releases `json`. The text has no NUL and is the caller's to free; NULL when out of memory. */
char *json_print_take(json_t *json, size_t *size);

#endif
