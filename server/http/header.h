/* Reads header values of the form `word; name=value; name="value"`. */
#ifndef SERVER_HTTP_HEADER_H
#define SERVER_HTTP_HEADER_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the value starts with this word, in any case. A NULL header does not. */
bool header_is(const char *header, const char *word);

/* Copies a parameter, without its quotes. False if it is absent or does not fit. */
bool header_parameter(const char *header, const char *name, char *value, size_t capacity);

/* How much an Accept header wants a media type, from 0 to 1. No header wants everything. */
double header_quality(const char *accept, const char *media_type);

#endif
