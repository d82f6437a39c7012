/* A report's `verification`, for a terminal. */
#ifndef SERVER_CLI_FINDINGS_H
#define SERVER_CLI_FINDINGS_H

#include <stdio.h>

#include <jansson.h>

/* One row for each output of each input set. */
void findings_print_table(FILE *stream, const json_t *verification);

/* The verdict, and the times if they were taken. */
void findings_print_verdict(FILE *stream, const json_t *verification);

/* What `timing` says of the inputs and the machine, if it is not null. */
void findings_print_method(FILE *stream, const json_t *timing);

#endif
