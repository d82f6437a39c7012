/* Members of JSON objects. One that is missing reads as empty or 0. */
#ifndef SERVER_BASE_JSON_READ_H
#define SERVER_BASE_JSON_READ_H

#include <jansson.h>

static inline const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

#endif
