/* The public form of an inspection. */
#ifndef SERVER_REPORT_INSPECTION_H
#define SERVER_REPORT_INSPECTION_H

#include <jansson.h>

#include "optimizer/api/inspection.h"

/* A new reference, or NULL when out of memory. */
json_t *inspection_to_json(const struct inspection *inspection);

#endif
