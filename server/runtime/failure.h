/* The `failure` in an answer of a sampling or searching process; see worker/sampling/failure.py. */
#ifndef SERVER_RUNTIME_FAILURE_H
#define SERVER_RUNTIME_FAILURE_H

#include <jansson.h>

#include "optimizer/base/status.h"

/* Fails with `what` and the answer's reason, if it has a failure or lacks the member `usual`. */
MUST_CHECK enum status failure_check(const json_t *answer, const char *usual, const char *what,
                                     struct error *err);

#endif
