/* The public form of an inspection. */
#ifndef SERVER_REPORT_INSPECTION_H
#define SERVER_REPORT_INSPECTION_H

#include <jansson.h>

#include "optimizer/api/inspection.h"

/* Each gives a new reference, or NULL when out of memory. */
json_t *inspection_to_json(const struct inspection *inspection);
json_t *ports_to_json(const struct port *ports, size_t count);

#endif
