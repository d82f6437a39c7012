/* A report's `tuning`, for a terminal. */
#ifndef SERVER_CLI_CANDIDATES_H
#define SERVER_CLI_CANDIDATES_H

#include <stdio.h>

#include <jansson.h>

void candidates_print(FILE *stream, const json_t *tuning);

#endif
