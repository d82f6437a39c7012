/*
 * Adding to a JSON container without a check at every step. All take their references and return
 * the container. A failure releases it and gives NULL, which later steps and json_pack pass on.
 */
#ifndef SERVER_BASE_JSON_BUILD_H
#define SERVER_BASE_JSON_BUILD_H

#include <jansson.h>

static inline json_t *with_item(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static inline json_t *with_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* Adds nothing for NULL. In place of json_pack's "s*", which also adds nothing without memory. */
static inline json_t *with_text_if_any(json_t *object, const char *key, const char *text)
{
    return text ? with_member(object, key, json_string(text)) : object;
}

#endif
