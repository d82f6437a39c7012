/* The public form of a report. All return a new reference, or NULL when out of memory. */
#ifndef SERVER_JSON_REPORT_H
#define SERVER_JSON_REPORT_H

#include <jansson.h>

#include "optimizer/report.h"

json_t *report_to_json(const struct report *report);
json_t *report_counters_to_json(const struct report *report);
json_t *report_ops_to_json(const struct census *census);

/* `unmet` and `declined`: the required passes that fall short, and their declines. */
json_t *report_shortfalls_to_json(const struct report *report);

#endif
