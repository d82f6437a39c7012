/* A member's header alone, so that a tar's length is known before any content is produced. */
#ifndef SERVER_FILES_TAR_HEADER_H
#define SERVER_FILES_TAR_HEADER_H

#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

#define TAR_BLOCK_BYTES 512

/* A name of more than 100 bytes takes a header and blocks of its own. */
#define TAR_HEADER_MAX_BYTES ((size_t)8 * TAR_BLOCK_BYTES)

/* For a regular file, or for a folder if the name says so. */
MUST_CHECK enum status tar_header_fill(char header[TAR_HEADER_MAX_BYTES], const char *name,
                                       uint64_t size, size_t *header_size, struct error *err);

#endif
