/* An open file under the path that it has in a folder or an archive. */
#ifndef SERVER_FILES_PACKED_FILE_H
#define SERVER_FILES_PACKED_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

struct packed_file {
    const char *path;
    int fd;
    uint64_t size;
};

/* With the size that it has now. */
struct packed_file packed_file_of(const char *path, int fd);

/* Exactly `size` bytes of the file, from `offset` on. */
MUST_CHECK enum status packed_file_read(const struct packed_file *file, uint64_t offset,
                                        void *buffer, size_t size, struct error *err);

/* All of it, at the descriptor's position, which may be a pipe's. `name` is for errors. */
MUST_CHECK enum status packed_file_copy(const struct packed_file *file, int fd, const char *name,
                                        struct error *err);

bool files_are_one(const struct packed_file *one, const struct packed_file *other);

/* False too if one cannot be read. */
bool files_are_equal(const struct packed_file *one, const struct packed_file *other);

#endif
