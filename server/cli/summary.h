/* A report, cut down to what fits a terminal. */
#ifndef SERVER_CLI_SUMMARY_H
#define SERVER_CLI_SUMMARY_H

#include <stdio.h>

#include <jansson.h>

#include "optimizer/api/report.h"

/* What was gained comes first. The tuning and the verification may be NULL. */
void summary_print(FILE *stream, const struct report *report, const json_t *tuning,
                   const json_t *verification);

/* The width of a column that is headed "pass" and names these passes. */
int summary_name_width(uint64_t passes);

#endif
