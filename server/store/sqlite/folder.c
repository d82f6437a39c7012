#include "server/store/sqlite/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/store/record.h"

#define RESULT_SUFFIX ".result"

struct name {
    char text[RECORD_ID_LENGTH + sizeof ".18446744073709551615"];
};

static struct name name_of(const char *id, size_t index)
{
    struct name name;
    if (index == FOLDER_RESULT)
        snprintf(name.text, sizeof name.text, "%.32s" RESULT_SUFFIX, id);
    else
        snprintf(name.text, sizeof name.text, "%.32s.%zu", id, index);
    return name;
}

enum status folder_open(int parent_fd, const char *name, int *folder, struct error *err)
{
    if (mkdirat(parent_fd, name, 0700) == 0 ? fsync(parent_fd) != 0 : errno != EEXIST)
        return file_error(err, "create the data directory's folder", name);
    *folder = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *folder < 0 ? file_error(err, "open the data directory's folder", name) : STATUS_OK;
}

static enum status copy_in(int folder, const char *name, int source, struct error *err)
{
    int copy = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return file_error(err, "store", name);
    enum status status =
        file_copy(source, copy) && fsync(copy) == 0 ? STATUS_OK : file_error(err, "store", name);
    close(copy);
    return status;
}

enum status folder_keep(int folder, const char *id, size_t index, int fd, struct error *err)
{
    struct name name = name_of(id, index);
    if (!file_link(fd, folder, name.text))
        return copy_in(folder, name.text, fd, err);
    return fsync(fd) == 0 ? STATUS_OK : file_error(err, "store", name.text);
}

enum status folder_sync(int folder, struct error *err)
{
    return fsync(folder) == 0 ? STATUS_OK : error_from_errno(err, "sync the folder of job files");
}

int folder_open_file(int folder, const char *id, size_t index)
{
    struct name name = name_of(id, index);
    return openat(folder, name.text, O_RDONLY | O_CLOEXEC);
}

static bool drop(int folder, const char *id, size_t index)
{
    struct name name = name_of(id, index);
    return unlinkat(folder, name.text, 0) == 0;
}

void folder_drop_inputs(int folder, const char *id)
{
    size_t index = 0;
    while (drop(folder, id, index))
        index++;
}

void folder_drop_result(int folder, const char *id)
{
    drop(folder, id, FOLDER_RESULT);
}

static enum status sweep_file(int folder, const char *name, is_needed_fn is_needed, void *context,
                              struct error *err)
{
    if (strspn(name, "0123456789abcdef") != RECORD_ID_LENGTH || name[RECORD_ID_LENGTH] != '.')
        return STATUS_OK;
    char id[RECORD_ID_LENGTH + 1] = "";
    memcpy(id, name, RECORD_ID_LENGTH);
    bool stays;
    if (is_needed(context, id, strcmp(name + RECORD_ID_LENGTH, RESULT_SUFFIX) == 0, &stays, err))
        return err->status;
    return stays || unlinkat(folder, name, 0) == 0 ? STATUS_OK : file_error(err, "remove", name);
}

enum status folder_sweep(int folder, is_needed_fn is_needed, void *context, struct error *err)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    enum status status = listing ? STATUS_OK : error_from_errno(err, "list the job files");
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return status;
    }
    for (const struct dirent *entry; !status && (entry = readdir(listing));)
        status = sweep_file(folder, entry->d_name, is_needed, context, err);
    closedir(listing);
    return status;
}
