/* The public form of a report. All return a new reference, or NULL when out of memory. */
#ifndef SERVER_REPORT_REPORT_H
#define SERVER_REPORT_REPORT_H

#include <jansson.h>

#include "optimizer/api/report.h"

json_t *report_to_json(const struct report *report);
json_t *report_counters_to_json(const struct report *report);
json_t *report_ops_to_json(const struct census *census);

/* `unmet` and `declined`: the required passes that fall short, and their declines. */
json_t *report_shortfalls_to_json(const struct report *report);

#endif
