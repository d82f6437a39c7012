/* A job's options by name, which unlike their bits mean the same to every version. */
#ifndef SERVER_OPTIONS_STORED_H
#define SERVER_OPTIONS_STORED_H

#include <jansson.h>

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"

/*
 * What a client could send as the `options` field, but for FILE_IS_GIVEN. A new reference, or NULL
 * when out of memory.
 */
json_t *options_to_json(const struct options *options);

/* Adds those of `outputs`, `token` and `shapes` that are set, as with_member() would. */
json_t *with_interface_options(json_t *object, const struct options *options);

json_t *passes_to_json(uint64_t passes);
json_t *assumptions_to_json(unsigned assumptions);

MUST_CHECK enum status options_from_json(const json_t *json, struct options *options,
                                         struct error *err);

#endif
