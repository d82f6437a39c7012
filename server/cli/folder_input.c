#include "server/cli/folder_input.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "server/base/files.h"
#include "server/cli/links.h"

struct folder_walk {
    const struct folder_input *input;
    struct data_files *files;
    uint64_t count;
    char path[PATH_MAX];
    size_t root_length; /* With its slash. */
};

struct ancestor {
    struct stat info;
    const struct ancestor *parent;
};

bool path_is_folder(const char *path)
{
    struct stat info;
    return strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool is_skipped(const struct folder_walk *walk, const struct stat *info)
{
    for (size_t i = 0; i < COUNT_OF(walk->input->skipped); i++) {
        const char *skipped = walk->input->skipped[i];
        struct stat other;
        if (skipped && (S_ISDIR(info->st_mode) ? stat(skipped, &other) == 0 && is_same(info, &other)
                                               : !path_names_model(walk->path) &&
                                                     path_same_entry(walk->path, skipped)))
            return true;
    }
    return false;
}

static enum status add_file(struct folder_walk *walk, struct error *err)
{
    int fd = open(walk->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return file_error(err, "open", walk->path);
    return data_files_take(walk->files, walk->path + walk->root_length, fd, err);
}

static enum status add_folder(struct folder_walk *walk, const struct ancestor *folder,
                              struct error *err);

static enum status add_entry(struct folder_walk *walk, const struct ancestor *parent,
                             struct error *err)
{
    struct ancestor own = {.parent = parent};
    if (stat(walk->path, &own.info) != 0)
        return file_error(err, errno == ENOENT ? "follow the link" : "open", walk->path);
    if (is_skipped(walk, &own.info))
        return STATUS_OK;
    if (++walk->count > walk->input->most_files)
        return error_set(err, STATUS_LIMIT,
                         "%.300s has more than %" PRIu64 " files and folders, the limit max_parts",
                         walk->input->root, walk->input->most_files);
    if (S_ISREG(own.info.st_mode))
        return add_file(walk, err);
    if (!S_ISDIR(own.info.st_mode))
        return error_set(err, STATUS_IO, "%.400s is neither a file nor a folder", walk->path);
    for (; parent; parent = parent->parent) {
        if (is_same(&own.info, &parent->info))
            return error_set(err, STATUS_IO, "%.400s is a link to a folder that holds it",
                             walk->path);
    }
    memcpy(walk->path + strlen(walk->path), "/", sizeof "/");
    return add_folder(walk, &own, err);
}

static enum status add_entries(struct folder_walk *walk, DIR *listing,
                               const struct ancestor *folder, struct error *err)
{
    size_t length = strlen(walk->path);
    for (uint64_t count_before = walk->count;;) {
        walk->path[length] = '\0';
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry && errno)
            return file_error(err, "list", walk->path);
        if (!entry)
            return folder->parent && walk->count == count_before ? add_file(walk, err) : STATUS_OK;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        size_t end = length + strlen(entry->d_name);
        errno = ENAMETOOLONG;
        if (end + sizeof "/" > sizeof walk->path || end - walk->root_length > MEMBER_PATH_MAX_BYTES)
            return file_error(err, "open a file in", walk->path);
        memcpy(walk->path + length, entry->d_name, end - length + 1);
        if (add_entry(walk, folder, err))
            return err->status;
    }
}

static enum status add_folder(struct folder_walk *walk, const struct ancestor *folder,
                              struct error *err)
{
    DIR *listing = opendir(walk->path);
    if (!listing)
        return file_error(err, "list", walk->path);
    enum status status = add_entries(walk, listing, folder, err);
    closedir(listing);
    return status;
}

enum status folder_input_open(const struct folder_input *input, struct data_files *files,
                              struct error *err)
{
    struct folder_walk walk = {.input = input, .files = files};
    struct ancestor root = {0};
    if (stat(input->root, &root.info) != 0)
        return file_error(err, "open", input->root);
    snprintf(walk.path, sizeof walk.path, "%s%s", input->root,
             path_names_folder(input->root) ? "" : "/");
    walk.root_length = strlen(walk.path);
    return add_folder(&walk, &root, err);
}
