/* A job's result as one stream of bytes: the model alone, or a tar of its files and report. */
#ifndef SERVER_JOB_DELIVERY_H
#define SERVER_JOB_DELIVERY_H

#include "server/base/media.h"
#include "server/job/job.h"

struct delivery;

/* Whether the result has more than one file. */
bool delivery_needs_tar(const struct job *job);

/* The job must outlive every read, but not the delivery itself. */
MUST_CHECK enum status delivery_create(const struct job *job, bool as_tar,
                                       struct delivery **delivery, struct error *err);

uint64_t delivery_size(const struct delivery *delivery);

/* Produces exactly `size` bytes, from `offset` on. */
MUST_CHECK enum status delivery_read(const struct delivery *delivery, uint64_t offset, char *buffer,
                                     size_t size, struct error *err);

void delivery_destroy(struct delivery *delivery);

/* Writes the tar if the result needs one, else the model. The descriptor may be a pipe's. */
MUST_CHECK enum status delivery_write(const struct job *job, int fd, struct error *err);

#endif
