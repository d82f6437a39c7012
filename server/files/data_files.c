#include "server/files/data_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"

struct data_file {
    struct data_file *next;
    int fd;
    char *used_as; /* The location that an upload was matched to. */
    char name[];
};

static const char *without_dot_prefix(const char *path)
{
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    return path;
}

static struct data_file *find(const struct data_files *files, const char *name)
{
    struct data_file *file = files->first;
    while (file && strcmp(file->name, name) != 0)
        file = file->next;
    return file;
}

static enum status add(struct data_files *files, const char *name, int fd, struct error *err)
{
    size_t name_size = strlen(name) + 1;
    struct data_file *file = calloc(1, sizeof *file + name_size);
    if (!file) {
        close(fd);
        return error_no_memory(err);
    }
    file->next = files->first;
    file->fd = fd;
    memcpy(file->name, name, name_size);
    files->first = file;
    return STATUS_OK;
}

enum status data_files_take(struct data_files *files, const char *name, int fd, struct error *err)
{
    name = without_dot_prefix(name);
    if (!find(files, name))
        return add(files, name, fd, err);
    close(fd);
    return error_set(err, STATUS_INVALID_REQUEST,
                     "two \"data\" parts are named \"%.200s\"; give each the model's name for it: "
                     "-F 'data=@FILE;filename=LOCATION'",
                     name);
}

/* Most clients drop a file's folders, and some send folders that the model does not know. */
static struct data_file *find_only_namesake(const struct data_files *files, const char *location)
{
    struct data_file *found = NULL;
    for (struct data_file *file = files->first; file; file = file->next) {
        if (strcmp(path_file_name(file->name), path_file_name(location)) != 0)
            continue;
        if (found)
            return NULL;
        found = file;
    }
    return found;
}

static enum status match_upload(struct data_files *files, const char *location, int *fd,
                                struct error *err)
{
    struct data_file *file = find(files, location);
    if (!file)
        file = find_only_namesake(files, location);
    if (!file)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in \"%.170s\", which was not sent; add it to a "
                         "multipart request: -F 'data=@%.170s', or set external_data=keep",
                         location, location);
    /* One upload for both a/w.bin and b/w.bin would silently give wrong weights. */
    if (file->used_as && strcmp(file->used_as, location) != 0)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in both \"%.150s\" and \"%.150s\"; send each "
                         "under that whole name: -F 'data=@FILE;filename=LOCATION'",
                         file->used_as, location);
    if (!file->used_as)
        file->used_as = strdup(location);
    *fd = file->fd;
    return file->used_as ? STATUS_OK : error_no_memory(err);
}

bool path_leaves_folder(const char *location)
{
    if (location[0] == '/')
        return true;
    for (const char *step = location; *step; step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        if (length == 2 && step[0] == '.' && step[1] == '.')
            return true;
        step += length;
    }
    return false;
}

static enum status open_regular(const char *path, const char *location, int *fd, struct error *err)
{
    /* Without O_NONBLOCK, opening a named pipe would hang before it can be refused. */
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in \"%.180s\", which is missing; put it beside "
                         "the model, as %.220s",
                         location, path);
    if (*fd < 0)
        return file_error(err, "open", path);
    struct stat info;
    if (fstat(*fd, &info) == 0 && S_ISREG(info.st_mode))
        return STATUS_OK;
    close(*fd);
    return error_set(err, STATUS_MISSING_DATA, "external data %.400s is not a regular file", path);
}

static enum status open_beside_model(struct data_files *files, const char *location, int *fd,
                                     struct error *err)
{
    if (path_leaves_folder(location))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" must be a relative path without \"..\"",
                         location);
    char path[PATH_MAX];
    int folder_length = (int)(path_file_name(files->model_path) - files->model_path);
    if (snprintf(path, sizeof path, "%.*s%s", folder_length, files->model_path, location) >=
        PATH_MAX)
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.100s...\" is too long", location);
    if (open_regular(path, location, fd, err))
        return err->status;
    return add(files, location, *fd, err);
}

enum status data_files_open(struct data_files *files, const char *location, int *fd,
                            struct error *err)
{
    location = without_dot_prefix(location);
    return files->model_path ? open_beside_model(files, location, fd, err)
                             : match_upload(files, location, fd, err);
}

bool data_files_at(const struct data_files *files, size_t index, const char **name, int *fd)
{
    const struct data_file *file = files->first;
    for (; file && index; index--)
        file = file->next;
    if (file) {
        *name = file->name;
        *fd = file->fd;
    }
    return file != NULL;
}

bool data_files_has(const struct data_files *files, const char *name)
{
    return find(files, without_dot_prefix(name)) != NULL;
}

bool data_files_include(const struct data_files *files, const char *path)
{
    struct stat wanted;
    if (stat(path, &wanted) != 0)
        return false;
    for (const struct data_file *file = files->first; file; file = file->next) {
        struct stat info;
        if (fstat(file->fd, &info) == 0 && info.st_dev == wanted.st_dev &&
            info.st_ino == wanted.st_ino)
            return true;
    }
    return false;
}

void data_files_drop_first(struct data_files *files)
{
    struct data_file *file = files->first;
    files->first = file->next;
    close(file->fd);
    free(file->used_as);
    free(file);
}

void data_files_fini(struct data_files *files)
{
    while (files->first)
        data_files_drop_first(files);
}
