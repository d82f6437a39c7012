/* Where the command puts the result of a folder: into a folder, an archive or a stream. */
#ifndef SERVER_CLI_FOLDER_ENDS_H
#define SERVER_CLI_FOLDER_ENDS_H

#include "server/cli/folder_output.h"
#include "server/cli/optimize_args.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/job/job.h"

struct folder_ends {
    const struct optimize_args *args;
    const struct config *config;
    struct job *job;
    struct progress *progress;
    struct output *archive; /* Opened if OUT is one, or a stream. The caller commits it. */
    struct folder_output folder;
};

/* Opens IN, and sets the job's option `folder` if the result is to be one. */
MUST_CHECK enum status folder_ends_fetch(struct folder_ends *ends, struct error *err);

/* Opens OUT for such a job, and gives the job its further ends. */
MUST_CHECK enum status folder_ends_open(struct folder_ends *ends, struct error *err);

/* For an OUT that is a folder. The report, if it is open, is replaced with it or not at all. */
MUST_CHECK enum status folder_ends_commit(struct folder_ends *ends, struct output *report,
                                          struct error *err);

#endif
