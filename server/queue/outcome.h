/* How a job's end is written into its record. */
#ifndef SERVER_QUEUE_OUTCOME_H
#define SERVER_QUEUE_OUTCOME_H

#include "server/job/job.h"
#include "server/store/record.h"

/*
 * Sets the state, the end time, the counters and the error. `failure` may be NULL. `text` becomes
 * the report, which the caller frees, or NULL if the job has none. Fails for lack of memory.
 */
MUST_CHECK enum status outcome_describe(struct record *record, const struct job *job,
                                        const struct error *failure, char **text,
                                        struct error *err);

/* A record's `error`. */
json_t *outcome_error(const struct error *failure);

#endif
