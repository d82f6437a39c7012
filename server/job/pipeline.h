/* A job's way, the same for the command line, /optimize and stored jobs. Only its ends differ. */
#ifndef SERVER_JOB_PIPELINE_H
#define SERVER_JOB_PIPELINE_H

#include "server/job/job.h"

/*
 * Fetches, makes the result, judges it and publishes it. It may wait long, so it is not for the
 * pool's threads. After a refusal (see acceptance.h) the job still has its result.
 */
MUST_CHECK enum status pipeline_run(struct job *job, struct error *err);

#endif
