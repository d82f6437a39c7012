/* Turns an option's value, as typed or saved in a file, into the JSON that its form promises. */
#ifndef SERVER_OPTIONS_VALUE_H
#define SERVER_OPTIONS_VALUE_H

#include "server/options/types.h"

/* Each sets `value` to a new reference, or to NULL for a blank URL. Text need not end in a NUL. */

MUST_CHECK enum status option_value_from_text(const struct option_info *option, const char *text,
                                              size_t size, json_t **value, struct error *err);

MUST_CHECK enum status option_value_from_json(const struct option_info *option, const json_t *json,
                                              json_t **value, struct error *err);

/* The JSON object in the `options` field. */
MUST_CHECK enum status option_object_from_text(const char *text, size_t size, json_t **value,
                                               struct error *err);

#endif
