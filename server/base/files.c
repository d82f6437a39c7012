#include "server/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/sendfile.h>
#endif

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

enum status file_error(struct error *err, const char *verb, const char *path)
{
    int cause = errno;
    char doing[400]; /* Leaves room in the message for the cause. */
    snprintf(doing, sizeof doing, "%s %s", verb, path);
    errno = cause;
    return error_from_errno(err, doing);
}

static int create_and_unlink(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/onnxfuse-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

enum status file_open_nameless(const char *folder, int *fd, struct error *err)
{
#ifdef O_TMPFILE
    *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    /* NFS and some container file systems lack O_TMPFILE. */
    if (*fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
        *fd = create_and_unlink(folder);
#else
    *fd = create_and_unlink(folder);
#endif
    return *fd < 0 ? file_error(err, "create a temporary file in", folder) : STATUS_OK;
}

enum status file_write(int fd, const char *name, const void *bytes, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return file_error(err, "write", name);
    }
    return STATUS_OK;
}

bool file_link(int fd, int folder, const char *name)
{
    char source[sizeof "/proc/self/fd/-2147483648"];
    snprintf(source, sizeof source, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, source, folder, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Like write, for the part of `source` that starts at `offset`. */
static ssize_t copy_some(int source, off_t offset, int target)
{
#ifdef __linux__
    return sendfile(target, source, &offset, (size_t)1 << 30);
#else
    char block[1 << 16];
    ssize_t size = pread(source, block, sizeof block, offset);
    return size > 0 ? write(target, block, (size_t)size) : size;
#endif
}

bool file_copy(int source, int target)
{
    off_t offset = 0;
    ssize_t sent;
    do {
        sent = copy_some(source, offset, target);
        offset += sent > 0 ? sent : 0;
    } while (sent > 0 || (sent < 0 && errno == EINTR));
    return sent == 0;
}
