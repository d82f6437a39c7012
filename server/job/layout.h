/* Puts a job's models into a workspace, each in a folder with its external data beside it. */
#ifndef SERVER_JOB_LAYOUT_H
#define SERVER_JOB_LAYOUT_H

#include "server/job/job.h"
#include "server/runtime/comparison.h"

/* These fail with STATUS_INVALID_MODEL if a location would lead out of the model's folder. */
MUST_CHECK enum status layout_original(const struct workspace *workspace, struct job *job,
                                       struct placed_model *model, struct error *err);

/* It replaces an earlier result. */
MUST_CHECK enum status layout_result(const struct workspace *workspace, struct job *job,
                                     const struct result *result, struct placed_model *model,
                                     struct error *err);

/* For a file of the user's own, which is run where it lies. */
MUST_CHECK enum status layout_in_place(const char *path, struct placed_model *model,
                                       struct error *err);

#endif
