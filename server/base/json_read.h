/* Members of JSON objects. One that is missing reads as empty or 0. */
#ifndef SERVER_BASE_JSON_READ_H
#define SERVER_BASE_JSON_READ_H

#include <jansson.h>
#include <stdint.h>

static inline const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* 0 unless it is a whole number above that. */
static inline uint64_t count_in(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? (uint64_t)count : 0;
}

#endif
