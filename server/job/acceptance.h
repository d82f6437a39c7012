/* Decides whether a job's result may be handed out, by its options `require` and `verify`. */
#ifndef SERVER_JOB_ACCEPTANCE_H
#define SERVER_JOB_ACCEPTANCE_H

#include "server/job/job.h"

/* For a job that has its result. It may wait long, so it is not for the pool's threads. */
MUST_CHECK enum status acceptance_check(struct job *job, struct error *err);

/* Whether the failure is this step's refusal, after which the job still has a report. */
static inline bool acceptance_refused(enum status status)
{
    return status == STATUS_REQUIREMENT || status == STATUS_MISMATCH;
}

/* What explains a refusal, as further members of an error. A new reference, or NULL for none. */
json_t *acceptance_evidence(const struct job *job, enum status status);

#endif
