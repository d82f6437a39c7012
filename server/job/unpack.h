/* Sorts out what was sent as a job's model: one model, or a folder. */
#ifndef SERVER_JOB_UNPACK_H
#define SERVER_JOB_UNPACK_H

#include "server/job/job.h"

/*
 * If the job's model is an archive, its members take its place: as a model and the files beside
 * that or, with several models or the option `folder`, as a folder. That option is then set.
 */
MUST_CHECK enum status job_unpack(struct job *job, const struct config *config, bool is_local,
                                  bool *was_archive, struct error *err);

#endif
