/* SHA-256, by which the hooks tell whether a fetched file is the one that was meant. */
#ifndef SERVER_SOURCES_DIGEST_H
#define SERVER_SOURCES_DIGEST_H

#include <stdint.h>

#include "server/job/job.h"

struct digest {
    char hex[65];
    uint64_t size_bytes;
};

/* Stops when the job is cancelled. */
MUST_CHECK enum status digest_file(const struct job *job, int fd, struct digest *digest,
                                   struct error *err);

/* Takes the value, which may be NULL for want of memory. The order of members does not matter. */
MUST_CHECK enum status digest_json(json_t *value, struct digest *digest, struct error *err);

#endif
