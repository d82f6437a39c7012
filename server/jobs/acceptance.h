/* Decides whether a job's result may be handed out, by its options `require` and `verify`. */
#ifndef SERVER_JOBS_ACCEPTANCE_H
#define SERVER_JOBS_ACCEPTANCE_H

#include "server/verify/verifier.h"

/*
 * For a job that has run. It may wait long, so it is not for the pool's threads, and it is
 * cancelled as pool_run is. The verifier may be NULL unless the job asks for it.
 */
MUST_CHECK enum status acceptance_check(struct verifier *verifier, struct job *job,
                                        int client_socket, struct error *err);

/* Whether the failure is this step's refusal, after which the job still has a report. */
static inline bool acceptance_refused(enum status status)
{
    return status == STATUS_REQUIREMENT || status == STATUS_MISMATCH;
}

/* What explains a refusal, as further members of an error. A new reference, or NULL for none. */
json_t *acceptance_evidence(const struct job *job, enum status status);

#endif
