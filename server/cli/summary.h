/* A report, cut down to what fits a terminal. */
#ifndef SERVER_CLI_SUMMARY_H
#define SERVER_CLI_SUMMARY_H

#include <stdio.h>

#include "optimizer/api/report.h"

void summary_print(FILE *stream, const struct report *report);

/* The width of a column that is headed "pass" and names these passes. */
int summary_name_width(uint64_t passes);

#endif
