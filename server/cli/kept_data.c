#include "server/cli/kept_data.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/cli/links.h"
#include "server/files/packed_file.h"

static enum status check_file(const char *location, int fd, const char *path, struct error *err)
{
    int there = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (there < 0 && errno != ENOENT)
        return file_error(err, "open", path);
    if (there < 0)
        return error_set(err, STATUS_MISSING_DATA,
                         "with external_data=keep the result could not load without %.200s; write "
                         "it beside the original, or copy \"%.120s\" there first",
                         path, location);
    struct packed_file files[] = {packed_file_of(location, fd), packed_file_of(path, there)};
    bool is_equal = files_are_equal(&files[0], &files[1]);
    close(there);
    if (is_equal)
        return STATUS_OK;
    return error_set(err, STATUS_IO,
                     "with external_data=keep the result would read %.300s, which differs from "
                     "the original's data file; choose another folder",
                     path);
}

enum status kept_data_check(const struct data_files *data, const char *output, struct error *err)
{
    const char *location;
    int fd;
    for (size_t i = 0; data_files_at(data, i, &location, &fd); i++) {
        char path[PATH_MAX];
        /* An archive's member may have matched under another spelling. */
        if (!(location = data_files_read_as(data, i)))
            continue;
        errno = ENAMETOOLONG;
        if (!path_beside(output, location, path))
            return file_error(err, "open", location);
        if (check_file(location, fd, path, err))
            return err->status;
    }
    return STATUS_OK;
}
