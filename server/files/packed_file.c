#include "server/files/packed_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "server/base/files.h"

#define BLOCK_BYTES ((size_t)64 << 10)

struct packed_file packed_file_of(const char *path, int fd)
{
    struct stat info;
    return (struct packed_file){path, fd, fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0};
}

enum status packed_file_read(const struct packed_file *file, uint64_t offset, void *buffer,
                             size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return error_set(err, STATUS_IO, "%.400s became shorter while it was read", file->path);
        if (got < 0 && errno != EINTR)
            return file_error(err, "read", file->path);
        done += got > 0 ? (size_t)got : 0;
    }
    return STATUS_OK;
}

enum status packed_file_copy(const struct packed_file *file, int fd, const char *name,
                             struct error *err)
{
    char block[BLOCK_BYTES];
    for (uint64_t at = 0; at < file->size; at += sizeof block) {
        size_t size = smaller(sizeof block, file->size - at);
        if (packed_file_read(file, at, block, size, err) || file_write(fd, name, block, size, err))
            return err->status;
    }
    return STATUS_OK;
}

bool files_are_one(const struct packed_file *one, const struct packed_file *other)
{
    struct stat first;
    struct stat second;
    return fstat(one->fd, &first) == 0 && fstat(other->fd, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool files_are_equal(const struct packed_file *one, const struct packed_file *other)
{
    if (files_are_one(one, other))
        return true;
    char blocks[2][BLOCK_BYTES];
    struct error ignored;
    for (uint64_t at = 0; one->size == other->size && at < one->size; at += BLOCK_BYTES) {
        size_t size = smaller(BLOCK_BYTES, one->size - at);
        if (packed_file_read(one, at, blocks[0], size, &ignored) ||
            packed_file_read(other, at, blocks[1], size, &ignored) ||
            memcmp(blocks[0], blocks[1], size) != 0)
            return false;
    }
    return one->size == other->size;
}
