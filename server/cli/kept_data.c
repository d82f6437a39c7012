#include "server/cli/kept_data.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/cli/links.h"
#include "server/files/packed_file.h"

static struct packed_file measured(const char *path, int fd)
{
    struct stat info;
    return (struct packed_file){path, fd, fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0};
}

static enum status warn(struct job *job, const char *location, const char *path, struct error *err)
{
    char message[512];
    snprintf(message, sizeof message,
             "the result will not load until the original's data files are beside it; copy "
             "\"%.200s\" to %.200s",
             location, path);
    return job_add_note(job, "external_data", message, err);
}

enum status kept_data_check(struct job *job, const char *output, struct error *err)
{
    const char *location;
    bool has_warned = false;
    int fd;
    for (size_t i = 0; data_files_at(&job->data, i, &location, &fd); i++) {
        char path[PATH_MAX];
        if (!data_files_is_read(&job->data, i) || !path_beside(output, location, path))
            continue;
        int there = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (there < 0) {
            if (!has_warned && warn(job, location, path, err))
                return err->status;
            has_warned = true;
            continue;
        }
        struct packed_file files[] = {measured(location, fd), measured(path, there)};
        bool is_equal = files_are_equal(&files[0], &files[1]);
        close(there);
        if (!is_equal)
            return error_set(err, STATUS_IO,
                             "with external_data=keep the result would read %.300s, which differs "
                             "from the original's data file; choose another folder",
                             path);
    }
    return STATUS_OK;
}
