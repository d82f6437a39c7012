#include "server/cli/folder_output.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/system.h"
#include "server/cli/links.h"
#include "server/cli/output.h"
#include "server/files/paths.h"

#define OPEN_FOLDERS_MAX 16

/* A signal handler may not list a folder, so what is in the draft is noted here, newest first. */
struct draft_entry {
    struct draft_entry *next;
    char path[];
};

static const struct folder_output *open_output;

static void remove_draft(void)
{
    for (const struct draft_entry *entry = open_output->entries; entry; entry = entry->next) {
        if (unlink(entry->path) != 0)
            rmdir(entry->path);
    }
    rmdir(open_output->draft_path);
}

static enum status resolve(struct folder_output *output, const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno != ENOENT || !*path)
            return file_error(err, "write", path);
        snprintf(output->path, sizeof output->path, "%s", path);
        while (path_names_folder(output->path))
            output->path[strlen(output->path) - 1] = '\0';
        return STATUS_OK;
    }
    if (!S_ISDIR(info.st_mode))
        return error_set(err, STATUS_IO,
                         "%.300s is a file, and the result is a folder; choose another name, or "
                         "one that ends in .tar or .zip",
                         path);
    char here[PATH_MAX];
    struct stat parent;
    if (!realpath(path, output->path) || !path_beside(output->path, ".", here) ||
        stat(here, &parent) != 0)
        return file_error(err, "write", path);
    /* The first would leave the user's shell in a folder that is gone. */
    bool is_here = realpath(".", here) && strcmp(here, output->path) == 0;
    if (is_here || parent.st_dev != info.st_dev)
        return error_set(err, STATUS_IO, "cannot replace %.300s, which is %s; name a folder in it",
                         output->path, is_here ? "the working directory" : "a mount point");
    return STATUS_OK;
}

enum status folder_output_open(struct folder_output *output, const char *path, struct error *err)
{
    if (resolve(output, path, err))
        return err->status;
    sigset_t before = output_block_signals();
    errno = ENAMETOOLONG;
    bool is_made = path_beside(output->path, DRAFT_PREFIX "XXXXXX", output->draft_path) &&
                   mkdtemp(output->draft_path);
    enum status status = is_made ? STATUS_OK : file_error(err, "write", path);
    open_output = output;
    if (is_made)
        output_on_signal(remove_draft);
    else
        output->draft_path[0] = '\0';
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

/* Before the entry is made, so that a signal finds it noted. NULL when out of memory. */
static const char *note_entry(struct folder_output *output, const char *member, size_t length)
{
    size_t size = strlen(output->draft_path) + length + sizeof "/";
    struct draft_entry *entry = malloc(sizeof *entry + size);
    if (!entry)
        return NULL;
    snprintf(entry->path, size, "%s/%.*s", output->draft_path, (int)length, member);
    entry->next = output->entries;
    sigset_t before = output_block_signals();
    output->entries = entry;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return entry->path;
}

static mode_t folder_mode(const char *root, const char *member, size_t length)
{
    char path[2 * PATH_MAX];
    struct stat info;
    snprintf(path, sizeof path, "%s/%.*s", root ? root : "", (int)length, member);
    return root && stat(path, &info) == 0 ? (info.st_mode & 0777) | S_IRWXU : 0777;
}

enum status folder_output_create(struct folder_output *output, const char *member, mode_t mode,
                                 int *fd, struct error *err)
{
    *fd = -1;
    for (const char *slash = member; (slash = strchr(slash, '/')); slash++) {
        size_t length = (size_t)(slash - member);
        const char *path = note_entry(output, member, length);
        if (!path)
            return error_no_memory(err);
        if (mkdir(path, folder_mode(output->source, member, length)) != 0 && errno != EEXIST)
            return file_error(err, "write the result's", member);
    }
    if (path_names_folder(member))
        return STATUS_OK;
    const char *path = note_entry(output, member, strlen(member));
    if (!path)
        return error_no_memory(err);
    *fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return *fd < 0 ? file_error(err, "write the result's", member) : STATUS_OK;
}

enum status folder_output_sync(const struct folder_output *output, struct error *err)
{
    for (const struct draft_entry *entry = output->entries; entry; entry = entry->next) {
        int fd = open(entry->path, O_RDONLY | O_CLOEXEC);
        enum status status =
            fd >= 0 && fsync(fd) == 0 ? STATUS_OK : file_error(err, "write", output->path);
        if (fd >= 0)
            close(fd);
        if (status)
            return status;
    }
    return STATUS_OK;
}

/* Leaves `old` empty unless a folder that was there now has that name. */
static enum status move_into_place(const struct folder_output *output, char *old, size_t capacity,
                                   struct error *err)
{
    if (rename(output->draft_path, output->path) == 0)
        return STATUS_OK;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return file_error(err, "replace", output->path);
    snprintf(old, capacity, "%s", output->draft_path);
    if (names_swap(output->draft_path, output->path))
        return STATUS_OK;
    snprintf(old, capacity, "%s.old", output->draft_path);
    if (rename(output->path, old) != 0)
        return file_error(err, "replace", output->path);
    if (rename(output->draft_path, output->path) == 0)
        return STATUS_OK;
    file_error(err, "replace", output->path);
    return rename(old, output->path) == 0
               ? err->status
               : file_error(err, "restore the old folder; look for", old);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void forget_draft(struct folder_output *output)
{
    output_on_signal(NULL);
    open_output = NULL;
    output->draft_path[0] = '\0';
    for (struct draft_entry *entry; (entry = output->entries); free(entry))
        output->entries = entry->next;
}

enum status folder_output_commit(struct folder_output *output, struct error *err)
{
    struct stat info;
    mode_t mask = umask(0);
    umask(mask);
    /* Allowed to fail: some file systems have no modes. */
    chmod(output->draft_path, stat(output->path, &info) == 0
                                  ? (info.st_mode & 07777) | S_IRWXU
                                  : folder_mode(output->source, "", 0) & ~mask);
    char old[PATH_MAX + sizeof ".old"] = "";
    if (move_into_place(output, old, sizeof old, err))
        return err->status;
    forget_draft(output);
    if (*old)
        nftw(old, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return STATUS_OK;
}

void folder_output_fini(struct folder_output *output)
{
    if (!output->draft_path[0])
        return;
    remove_draft();
    forget_draft(output);
}
