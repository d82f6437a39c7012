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

#define NAMES_LISTED 3

struct data_file {
    struct data_file *next;
    int fd;
    char *used_as; /* The location that an upload was matched to. */
    char *keys[2]; /* Of its name as it came, and as its sender may have meant it. */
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
    path_restore(file->name);
    file->keys[0] = path_key(name);
    file->keys[1] = path_key(file->name);
    memcpy(file->name, name, name_size);
    return file->keys[0] && file->keys[1] ? STATUS_OK : error_no_memory(err);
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

static const char *whole(const char *path)
{
    return path;
}

/* The only file whose name is the key's in the part that `part_of` gives. */
static struct data_file *find_only(const struct data_files *files, const char *key,
                                   const char *(*part_of)(const char *path))
{
    struct data_file *found = NULL;
    for (struct data_file *file = files->first; file; file = file->next) {
        if (strcmp(part_of(file->keys[0]), part_of(key)) != 0 &&
            strcmp(part_of(file->keys[1]), part_of(key)) != 0)
            continue;
        if (found)
            return NULL;
        found = file;
    }
    return found;
}

static enum status not_sent(const struct data_files *files, const char *location, struct error *err)
{
    error_set(err, STATUS_MISSING_DATA,
              "the model keeps weights in \"%.100s\", which was not sent; add it to a multipart "
              "request: -F 'data=@%.100s', or set external_data=keep",
              location, location);
    size_t count = 0;
    for (const struct data_file *file = files->first; file; file = file->next) {
        size_t used = strlen(err->message);
        if (count++ < NAMES_LISTED)
            snprintf(err->message + used, sizeof err->message - used, "%s\"%.80s\"",
                     count == 1 ? "; what arrived is " : ", ", file->name);
        else if (!file->next)
            snprintf(err->message + used, sizeof err->message - used, " and %zu more",
                     count - NAMES_LISTED);
    }
    return STATUS_MISSING_DATA;
}

static enum status match_upload(struct data_files *files, const char *location, const char *key,
                                int *fd, struct error *err)
{
    struct data_file *file = find(files, location);
    if (!file)
        file = find_only(files, key, whole);
    /* Most clients drop a file's folders, and some send folders that the model does not know. */
    if (!file)
        file = find_only(files, key, path_file_name);
    if (!file)
        return not_sent(files, location, err);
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

/* A namesake elsewhere in a folder would be another model's. */
static enum status match_member(const struct data_files *files, const char *path, const char *key,
                                int *fd, struct error *err)
{
    const struct data_file *file = find(files, path);
    if (!file)
        file = find_only(files, key, whole);
    if (!file)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in \"%.300s\", which is not in the folder", path);
    *fd = file->fd;
    return STATUS_OK;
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

static enum status join(const char *model, const char *location, char path[PATH_MAX],
                        struct error *err)
{
    if (path_leaves_folder(location))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" must be a relative path without \"..\"",
                         location);
    int folder_length = (int)(path_file_name(model) - model);
    if (snprintf(path, PATH_MAX, "%.*s%s", folder_length, model, location) >= PATH_MAX)
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.100s...\" is too long", location);
    return STATUS_OK;
}

enum status data_files_open(struct data_files *files, const char *location, int *fd,
                            struct error *err)
{
    location = without_dot_prefix(location);
    const char *model = files->model_path ? files->model_path : files->member;
    char path[PATH_MAX];
    if (model && join(model, location, path, err))
        return err->status;
    if (files->model_path)
        return open_regular(path, location, fd, err) ? err->status : add(files, location, *fd, err);
    if (strlen(location) >= PATH_MAX)
        return not_sent(files, location, err);
    char *key = path_key(model ? path : location);
    if (!key)
        return error_no_memory(err);
    enum status status = model ? match_member(files, path, key, fd, err)
                               : match_upload(files, location, key, fd, err);
    free(key);
    return status;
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

const char *data_files_read_as(const struct data_files *files, size_t index)
{
    const struct data_file *file = files->first;
    while (index--)
        file = file->next;
    return files->model_path ? file->name : file->used_as;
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
    if (file->fd >= 0)
        close(file->fd);
    free(file->used_as);
    free(file->keys[0]);
    free(file->keys[1]);
    free(file);
}

enum status data_files_move_first(struct data_files *files, struct data_files *others,
                                  const char *name, struct error *err)
{
    enum status status = data_files_take(others, name, files->first->fd, err);
    files->first->fd = -1;
    data_files_drop_first(files);
    return status;
}

void data_files_fini(struct data_files *files)
{
    while (files->first)
        data_files_drop_first(files);
}
