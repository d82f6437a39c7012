/* What a job's samples tell of its model's values, gathered once for many of its candidates. */
#ifndef SERVER_JOB_STATISTICS_H
#define SERVER_JOB_STATISTICS_H

#include "server/job/job.h"

/*
 * Replaces the job's statistics by those that the options ask for. `deadline_s` is a search's, on
 * the monotonic clock, or 0. It may wait long, so it is not for the pool's threads.
 */
MUST_CHECK enum status statistics_gather(struct job *job, const struct options *options,
                                         double deadline_s, struct error *err);

/* The same, unless the options need none or the job has them. */
MUST_CHECK enum status statistics_ensure(struct job *job, const struct options *options,
                                         double deadline_s, struct error *err);

#endif
