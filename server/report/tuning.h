/* The report's `tuning`. python/onnxfuse/worker/tuning/summary.py writes most of it. */
#ifndef SERVER_REPORT_TUNING_H
#define SERVER_REPORT_TUNING_H

#include <jansson.h>

#include "optimizer/api/report.h"

/* The candidate that is the job's result. NULL if `tuning` is NULL or has none yet. */
const json_t *tuning_chosen(const json_t *tuning);

/* Each site with its precision. A new reference, or NULL when out of memory. */
json_t *tuning_sites_to_json(const struct report *report);

#endif
