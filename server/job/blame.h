/* Finds the first pass that causes a mismatch. */
#ifndef SERVER_JOB_BLAME_H
#define SERVER_JOB_BLAME_H

#include "server/job/job.h"
#include "server/runtime/worker.h"

/*
 * For a comparison of the job's models that has ended in a mismatch. `culprit` is a pass's name,
 * "opset", or NULL if the search could not tell. It fails only if the job is cancelled.
 */
MUST_CHECK enum status blame_find(struct worker *worker, const struct comparison *mismatch,
                                  struct job *job, const char **culprit, struct error *err);

#endif
