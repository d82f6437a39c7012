/* One run of a stored job, from its inputs in the store to its result there. */
#ifndef SERVER_QUEUE_ATTEMPT_H
#define SERVER_QUEUE_ATTEMPT_H

#include "server/job/job.h"
#include "server/store/store.h"

/* The store calls an option's file by this and the option's name. No data file's starts so. */
#define STORED_OPTION_PREFIX "./"

struct attempt {
    const struct config *config;
    struct store *store;
    struct record record; /* As claimed. */
    struct job job;
    int64_t delay_ms; /* Before the next attempt, if this one did not end the job. */
};

/* False if the job has not ended, because it was interrupted or its end could not be stored. */
bool attempt_run(struct attempt *attempt);

#endif
