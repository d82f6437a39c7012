/* A report, cut down to what fits a terminal. */
#ifndef SERVER_CLI_SUMMARY_H
#define SERVER_CLI_SUMMARY_H

#include <stdio.h>

#include <jansson.h>

#include "server/job/job.h"

/* What was gained comes first. The tuning and the verification may be NULL. */
void summary_print(FILE *stream, const struct report *report, const json_t *tuning,
                   const json_t *verification);

/* That of the job's present model, with the job's own notes. */
void summary_print_model(FILE *stream, const struct job *job, bool is_accepted);
void summary_print_job_notes(FILE *stream, const struct job *job);

/* The last line for a folder. */
void summary_print_totals(FILE *stream, const struct job *job);

/* The width of a column that is headed "pass" and names these passes. */
int summary_name_width(uint64_t passes);

#endif
