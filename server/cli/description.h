/* An inspection as text for a person. */
#ifndef SERVER_CLI_DESCRIPTION_H
#define SERVER_CLI_DESCRIPTION_H

#include <stdio.h>

#include "optimizer/api/inspection.h"

void description_print(FILE *stream, const struct inspection *inspection);

#endif
