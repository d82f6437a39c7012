/* Looks for the fastest candidate within a job's `max_drift`. */
#ifndef SERVER_JOB_SEARCH_H
#define SERVER_JOB_SEARCH_H

#include "server/job/job.h"

/*
 * Sets the job's `tuning`, and gives the options that make the chosen candidate. The job has the
 * turn to search from here on. It may wait long, so it is not for the pool's threads.
 */
MUST_CHECK enum status search_run(struct job *job, struct options *chosen, struct error *err);

/* Adds to `tuning` what only the result tells. */
MUST_CHECK enum status search_conclude(struct job *job, struct error *err);

#endif
