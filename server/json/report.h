/* The public form of a report. Both return a new reference, or NULL when out of memory. */
#ifndef SERVER_JSON_REPORT_H
#define SERVER_JSON_REPORT_H

#include <jansson.h>

#include "optimizer/report.h"

/* For json_dumps. The precision keeps 0.1 from being printed as 0.10000000000000001. */
#define JSON_READABLE (JSON_INDENT(2) | JSON_REAL_PRECISION(10))

json_t *report_to_json(const struct report *report);
json_t *report_counters_to_json(const struct report *report);

#endif
