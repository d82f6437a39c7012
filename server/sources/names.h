/* Names from events and listings, which end up in URLs and in the keys of a bucket. */
#ifndef SERVER_SOURCES_NAMES_H
#define SERVER_SOURCES_NAMES_H

#include <stdbool.h>

#include <jansson.h>

#define NAME_MAX_BYTES 1024 /* The longest key that S3 takes. */

/* A member that is a text without a NUL, or else an empty text. */
const char *name_in(const json_t *object, const char *key);

/* Whether no step is empty, "." or "..", and no character is a backslash or a control. */
bool name_is_plain(const char *path);

/* Not empty, and only of letters, digits, dots, hyphens and underscores. */
bool name_is_word(const char *text, size_t length);

bool name_is_bucket(const char *text, size_t length);
bool name_is_hex(const char *text);

/* In either case of letters. */
bool name_ends_with(const char *path, const char *ending);

/* The path of a data file that the model names. False if that would not be plain. */
bool name_beside(const char *model, const char *location, char path[NAME_MAX_BYTES + 1]);

#endif
