#include "server/runtime/workspace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/io/scan.h"
#include "server/base/files.h"
#include "server/runtime/installation.h"

#define PREFIX "onnxfuse-verify-"
#define PARENT_LENGTH_MAX (PATH_MAX / 2)
#define RESULT_FOLDER "result"
#define OPEN_FOLDERS_MAX 8

/* To ONNX Runtime, a location such as this one is no file but an address in its own memory. */
#define MEMORY_LOCATION_MARK "_MEM_ADDR_/*"

static struct path join(const char *folder, const char *name)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= PATH_MAX)
        path.text[0] = '\0'; /* Names no file, where a cut path might name another. */
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

static void remove_tree(struct path path)
{
    nftw(path.text, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}

struct path workspace_path(const struct workspace *workspace, const char *name)
{
    return join(workspace->path.text, name);
}

void workspace_remove(const struct workspace *workspace, const char *name)
{
    remove_tree(workspace_path(workspace, name));
}

/* A failure shows when the file is made. */
static void make_folders(const struct workspace *workspace, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct path folder;
        snprintf(folder.text, sizeof folder.text, "%.*s", (int)(slash - name), name);
        mkdirat(workspace->fd, folder.text, 0700);
    }
}

static enum status create_file(const struct workspace *workspace, const char *name, int *fd,
                               struct error *err)
{
    make_folders(workspace, name);
    *fd = openat(workspace->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*fd >= 0)
        return STATUS_OK;
    /* Such a name comes from a model, and another try would not mend it. */
    if (errno == ENAMETOOLONG || errno == ENOTDIR || errno == EISDIR || errno == EEXIST)
        return error_set(err, STATUS_INVALID_MODEL, "no file can be named \"%.300s\"", name);
    return file_error(err, "create the verifier's file", name);
}

enum status workspace_link(const struct workspace *workspace, const char *name, int fd,
                           struct error *err)
{
    make_folders(workspace, name);
    if (file_link(fd, workspace->fd, name))
        return STATUS_OK;
    int copy;
    if (create_file(workspace, name, &copy, err))
        return err->status;
    enum status status =
        file_copy(fd, copy) ? STATUS_OK : file_error(err, "write the verifier's file", name);
    close(copy);
    return status;
}

/* The folder around the package may hold others, which are not for the chosen interpreter. */
static enum status link_program(const struct workspace *workspace, struct error *err)
{
    static const char name[] = WORKSPACE_PROGRAM "/onnxfuse";
    struct path package;
    if (!installation_find_package(package.text))
        return error_set(err, STATUS_NO_VERIFIER,
                         "cannot verify: the Python package that is installed with this program "
                         "is missing or unreadable; a copy of the program alone cannot verify");
    make_folders(workspace, name);
    if (symlinkat(package.text, workspace->fd, name) != 0)
        return file_error(err, "create the verifier's file", name);
    return STATUS_OK;
}

enum status workspace_init(struct workspace *workspace, const char *parent, struct error *err)
{
    workspace->path = join(parent, PREFIX "XXXXXX");
    errno = ENAMETOOLONG;
    if (strlen(parent) > PARENT_LENGTH_MAX || !mkdtemp(workspace->path.text))
        return file_error(err, "create a folder in", parent);
    workspace->fd = open(workspace->path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (workspace->fd < 0) {
        file_error(err, "open", workspace->path.text);
        rmdir(workspace->path.text);
        return err->status;
    }
    /* Where the file system has no locks, a sweep gets none either. */
    flock(workspace->fd, LOCK_EX);
    enum status status = link_program(workspace, err);
    if (status)
        workspace_fini(workspace);
    return status;
}

void workspace_fini(struct workspace *workspace)
{
    remove_tree(workspace->path);
    close(workspace->fd);
}

/* An empty one may have just been made, and be about to get its lock. */
static void remove_if_abandoned(struct path path)
{
    int fd = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close(fd);
        return;
    }
    struct stat info;
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(listing));)
        is_empty = entry->d_name[0] == '.';
    if (!is_empty && fstat(fd, &info) == 0 && info.st_uid == geteuid() &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
    closedir(listing);
}

void workspace_sweep(const char *parent)
{
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            strlen(entry->d_name) == strlen(PREFIX "XXXXXX"))
            remove_if_abandoned(join(parent, entry->d_name));
    }
    closedir(listing);
}

/* Each model has a folder of its own, with its external data in it. */
struct folder {
    const struct workspace *workspace;
    const char *name;
    struct data_files *data;
};

/* The workspace's name is random, so no data file has it. */
static struct path model_name(const struct folder *folder)
{
    char file[64];
    snprintf(file, sizeof file, "%.32s.onnx", path_file_name(folder->workspace->path.text));
    return join(folder->name, file);
}

static enum status place_data(void *context, const char *location, struct error *err)
{
    const struct folder *folder = context;
    if (path_leaves_folder(location) || strstr(location, MEMORY_LOCATION_MARK))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" is outside the model's folder",
                         location);
    struct path name = join(folder->name, location);
    if (faccessat(folder->workspace->fd, name.text, F_OK, 0) == 0)
        return STATUS_OK;
    int fd;
    enum status status = data_files_open(folder->data, location, &fd, err);
    if (status) /* If the runtime needs a missing file, it will say so. */
        return status == STATUS_MISSING_DATA ? STATUS_OK : status;
    return workspace_link(folder->workspace, name.text, fd, err);
}

static enum status complete(struct folder *folder, int model_fd, struct placed_model *model,
                            struct error *err)
{
    struct scan scan = {.visit = place_data, .context = folder};
    enum status status = scan_model(model_fd, &scan, err);
    struct path name = model_name(folder);
    *model = (struct placed_model){workspace_path(folder->workspace, name.text), scan.has_half,
                                   scan.quantization};
    return status;
}

enum status placed_model_at(const char *path, struct placed_model *model, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return file_error(err, "open", path);
    struct scan scan = {.visit = NULL};
    enum status status = scan_model(fd, &scan, err);
    close(fd);
    snprintf(model->path.text, sizeof model->path.text, "%s", path);
    model->has_half = scan.has_half;
    model->quantization = scan.quantization;
    return status ? error_at(err, path) : STATUS_OK;
}

/* Names such as /dev/stdin mean another file to another process. */
static bool is_lasting(const char *path)
{
    struct stat info;
    return path && strcmp(path, "-") != 0 && strncmp(path, "/dev/", strlen("/dev/")) != 0 &&
           strncmp(path, "/proc/", strlen("/proc/")) != 0 && stat(path, &info) == 0 &&
           S_ISREG(info.st_mode);
}

enum status workspace_place_original(const struct workspace *workspace, int model_fd,
                                     struct data_files *data, struct placed_model *model,
                                     struct error *err)
{
    if (is_lasting(data->model_path))
        return placed_model_at(data->model_path, model, err);
    struct folder folder = {workspace, "original", data};
    struct path name = model_name(&folder);
    if (workspace_link(workspace, name.text, model_fd, err))
        return err->status;
    return complete(&folder, model_fd, model, err);
}

static enum status write_data(const struct folder *folder, const struct result *result,
                              const char *data_name, struct error *err)
{
    struct path name = join(folder->name, data_name ? data_name : DEFAULT_DATA_NAME);
    int fd;
    if (create_file(folder->workspace, name.text, &fd, err))
        return err->status;
    enum status status = result_write(result, RESULT_DATA, fd, err);
    close(fd);
    return status;
}

void workspace_remove_result(const struct workspace *workspace)
{
    workspace_remove(workspace, RESULT_FOLDER);
}

enum status workspace_place_result(const struct workspace *workspace, const struct result *result,
                                   const char *data_name, struct data_files *data,
                                   struct placed_model *model, struct error *err)
{
    struct folder folder = {workspace, RESULT_FOLDER, data};
    struct path name = model_name(&folder);
    workspace_remove_result(workspace);
    int fd;
    if ((result_size(result, RESULT_DATA) && write_data(&folder, result, data_name, err)) ||
        create_file(workspace, name.text, &fd, err))
        return err->status;
    enum status status = result_write(result, RESULT_MODEL, fd, err);
    if (!status)
        status = complete(&folder, fd, model, err);
    close(fd);
    return status;
}
