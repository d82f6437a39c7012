#include "server/cli/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"

static enum status copy_stream(int from, const char *path, int to, struct error *err)
{
    char block[64 << 10]; /* What a pipe holds. */
    for (;;) {
        ssize_t size = read(from, block, sizeof block);
        if (size <= 0)
            return size == 0 ? STATUS_OK : file_error(err, "read", path);
        if (file_write(to, "a temporary copy of the model", block, (size_t)size, err))
            return err->status;
    }
}

/* The core comes back for the weights, which a pipe does not allow. */
static enum status spool_stream(int stream, const char *path, int *fd, struct error *err)
{
    int copy;
    if (file_open_nameless(temporary_folder(), &copy, err))
        return err->status;
    if (copy_stream(stream, path, copy, err)) {
        close(copy);
        return err->status;
    }
    *fd = copy;
    return STATUS_OK;
}

enum status input_open(const char *path, int *fd, struct error *err)
{
    int source = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return file_error(err, "open", path);
    struct stat info;
    if (fstat(source, &info) == 0 && S_ISREG(info.st_mode)) {
        *fd = source;
        return STATUS_OK;
    }
    enum status status = spool_stream(source, path, fd, err);
    close(source);
    return status;
}
