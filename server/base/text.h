/* Names from a model or a request are arbitrary bytes; these keep them harmless as text. */
#ifndef SERVER_BASE_TEXT_H
#define SERVER_BASE_TEXT_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

/* Some editors start a UTF-8 file with it. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Ask this, since jansson gives NULL both for other bytes and when out of memory. */
bool text_is_utf8(const char *text, size_t size);

/* A JSON string with U+FFFD for each byte that is not UTF-8. NULL when out of memory. */
json_t *text_to_json(const char *text);

/* Among the first `length` bytes. NULL if it is not there. */
const char *text_find_last(const char *text, char wanted, size_t length);

/* Prints control characters and bytes that are not UTF-8 as \xNN. */
void text_print(FILE *stream, const char *text);

#endif
