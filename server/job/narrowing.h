/* Among several models, each takes those items of `outputs` and `shapes` that name a part of it. */
#ifndef SERVER_JOB_NARROWING_H
#define SERVER_JOB_NARROWING_H

#include "server/job/job.h"

/* Fails for an item that no model of the folder takes. */
MUST_CHECK enum status narrowing_check(struct job *job, struct error *err);

/* Drops from the job's options the items that the model in turn does not take. */
MUST_CHECK enum status narrowing_apply(struct job *job, struct error *err);

#endif
