/* A member's header alone, so that a tar's length is known before any content is produced. */
#ifndef SERVER_FILES_TAR_HEADER_H
#define SERVER_FILES_TAR_HEADER_H

#include <stdint.h>

#include "optimizer/base/status.h"

#define TAR_BLOCK_BYTES 512

/* For a regular file whose name is shorter than 100 bytes. */
MUST_CHECK enum status tar_header_fill(char header[TAR_BLOCK_BYTES], const char *name,
                                       uint64_t size, struct error *err);

#endif
