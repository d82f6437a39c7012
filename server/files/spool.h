/* Writes an uploaded file to a nameless file on disk. */
#ifndef SERVER_FILES_SPOOL_H
#define SERVER_FILES_SPOOL_H

#include <stddef.h>

#include "optimizer/base/status.h"

struct spool {
    int fd;
    size_t buffered;
    char buffer[64 << 10];
};

void spool_init(struct spool *spool);
MUST_CHECK enum status spool_open(struct spool *spool, const char *folder, struct error *err);
MUST_CHECK enum status spool_write(struct spool *spool, const char *bytes, size_t size,
                                   struct error *err);

/* Hands over the finished file. The spool can then be opened again. */
MUST_CHECK enum status spool_take(struct spool *spool, int *fd, struct error *err);

void spool_fini(struct spool *spool);

#endif
