/* A report's verdict and speed-up. They lead its stored text, so that a list reads no further. */
#ifndef SERVER_REPORT_SUMMARY_H
#define SERVER_REPORT_SUMMARY_H

#include <jansson.h>

#define SUMMARY_KEY "summary"

/* Takes the report, and gives it with its summary first if it has one. NULL when out of memory. */
json_t *summary_prepend(json_t *report);

/* The length of the summary, with its key, that follows the brace in a report's text; or 0. */
size_t summary_length(const char *head);

#endif
