/* With external_data=keep, a result loads only beside the original's data files. */
#ifndef SERVER_CLI_KEPT_DATA_H
#define SERVER_CLI_KEPT_DATA_H

#include "server/job/job.h"

/* Fails if `output` would read other weights, and adds a note if it would find none. */
MUST_CHECK enum status kept_data_check(struct job *job, const char *output, struct error *err);

#endif
