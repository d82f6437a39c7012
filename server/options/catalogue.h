/* The public form of the catalogue: targets, passes, presets and options. */
#ifndef SERVER_OPTIONS_CATALOGUE_H
#define SERVER_OPTIONS_CATALOGUE_H

#include <jansson.h>

/* A new reference, or NULL when out of memory. */
json_t *catalogue_to_json(void);

#endif
