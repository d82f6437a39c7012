#include "server/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define COPY_STEP_BYTES ((size_t)1 << 30)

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
    *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    /* NFS and some container file systems lack O_TMPFILE. */
    if (*fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR))
        *fd = create_and_unlink(folder);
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

bool file_copy(int source, int target)
{
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(target, source, &offset, COPY_STEP_BYTES);
    while (sent > 0 || (sent < 0 && errno == EINTR));
    return sent == 0;
}
