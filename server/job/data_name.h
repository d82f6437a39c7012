/* What a result calls its data file. */
#ifndef SERVER_JOB_DATA_NAME_H
#define SERVER_JOB_DATA_NAME_H

#include "server/job/job.h"

/* Sets the job's data_path and data_name by the option, for a result at this path. */
void data_name_as_asked(struct job *job, const char *model);

/* Sets them for a folder's model in turn: as asked, or else as the folder names such files. */
void data_name_choose(struct job *job);

/* Fails if the folder's result has that path already. */
MUST_CHECK enum status data_name_claim(struct job *job, struct error *err);

#endif
