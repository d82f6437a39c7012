/* A model that was sent as a tar of its folder. */
#ifndef SERVER_JOB_TAR_FOLDER_H
#define SERVER_JOB_TAR_FOLDER_H

#include "server/job/job.h"

/* If the job's model is a tar, replaces it with the model inside and adds the files beside that. */
MUST_CHECK enum status tar_folder_open(struct job *job, const struct config *config,
                                       struct error *err);

#endif
