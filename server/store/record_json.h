/* The public form of a stored job. */
#ifndef SERVER_STORE_RECORD_JSON_H
#define SERVER_STORE_RECORD_JSON_H

#include "server/store/record.h"

/* A new reference, or NULL when out of memory. */
json_t *record_to_json(const struct record *record);

const char *record_media_type(const struct record *record);

#endif
