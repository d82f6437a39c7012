/* One report for the models of a folder. */
#ifndef SERVER_REPORT_TOTALS_H
#define SERVER_REPORT_TOTALS_H

#include <jansson.h>

#include "optimizer/api/report.h"

/* These keep the figures. The lists come from the models' own reports. */
void totals_init(struct report *totals, const struct options *options);
void totals_add(struct report *totals, const struct report *report);

/* `reports` has each model's public report by its path. A new reference, or NULL. */
json_t *totals_to_json(const struct report *totals, json_t *reports);

/* The model with the worst verdict, or among equals the most drift. NULL if none has a verdict. */
const char *totals_least_verified(json_t *reports);

#endif
