/* The operators whose numbers a job has changed most, as a table. */
#ifndef SERVER_CLI_OPERATORS_H
#define SERVER_CLI_OPERATORS_H

#include <stdio.h>

#include "optimizer/api/report.h"

/* Prints nothing if none has changed. */
void operators_print(FILE *stream, const struct census *before, const struct census *after);

#endif
