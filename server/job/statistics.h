/* What a job's samples tell of its model's values, gathered once for all of its candidates. */
#ifndef SERVER_JOB_STATISTICS_H
#define SERVER_JOB_STATISTICS_H

#include "server/job/job.h"

/*
 * Sets the job's `statistics_fd`, unless its passes have no probes. It may wait long, so it is not
 * for the pool's threads.
 */
MUST_CHECK enum status statistics_gather(struct job *job, struct error *err);

#endif
