/* A job's result as one stream of bytes: the model alone, or a tar with its data and report. */
#ifndef SERVER_JOBS_DELIVERY_H
#define SERVER_JOBS_DELIVERY_H

#include "optimizer/optimizer.h"

#define MEDIA_MODEL "application/octet-stream"
#define MEDIA_TAR "application/x-tar"

/* Whether the result has more than one file. */
bool delivery_needs_tar(const struct result *result);

/* Writes the tar if the result needs one, else the model. */
MUST_CHECK enum status delivery_write(const struct result *result, int fd, struct error *err);

#endif
