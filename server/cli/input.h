/* Opens the model that the command line names. */
#ifndef SERVER_CLI_INPUT_H
#define SERVER_CLI_INPUT_H

#include "optimizer/base/status.h"

/* "-" is standard input. The descriptor is a regular file's, even if the path is a pipe's. */
MUST_CHECK enum status input_open(const char *path, int *fd, struct error *err);

#endif
