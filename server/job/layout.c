#include "server/job/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/config/settings.h"
#include "server/runtime/outline.h"

/* To ONNX Runtime, a location such as this one is no file but an address in its own memory. */
#define MEMORY_LOCATION_MARK "_MEM_ADDR_/*"

struct folder {
    const struct workspace *workspace;
    const char *name;
    struct data_files *data;
};

static struct path name_in(const struct folder *folder, const char *file)
{
    struct path name;
    snprintf(name.text, sizeof name.text, "%s/%s", folder->name, file);
    return name;
}

/* The workspace's name is random, so no data file has it. */
static struct path model_name(const struct folder *folder)
{
    char file[64];
    snprintf(file, sizeof file, "%.32s.onnx", path_file_name(folder->workspace->path.text));
    return name_in(folder, file);
}

static enum status place_data(void *context, const char *location, struct error *err)
{
    const struct folder *folder = context;
    if (path_leaves_folder(location) || strstr(location, MEMORY_LOCATION_MARK))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" is outside the model's folder",
                         location);
    struct path name = name_in(folder, location);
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
    struct outline outline = {.visit = place_data, .context = folder};
    enum status status = outline_read(model_fd, &outline, err);
    struct path name = model_name(folder);
    *model = (struct placed_model){workspace_path(folder->workspace, name.text), outline.has_half};
    return status;
}

enum status layout_in_place(const char *path, struct placed_model *model, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return file_error(err, "open", path);
    struct outline outline = {0};
    enum status status = outline_read(fd, &outline, err);
    close(fd);
    snprintf(model->path.text, sizeof model->path.text, "%s", path);
    model->has_half = outline.has_half;
    return status ? error_at(err, path) : STATUS_OK;
}

/* Names such as /dev/stdin mean another file to another process. */
static bool has_lasting_path(const struct job *job)
{
    const char *path = job->data.model_path;
    struct stat info;
    return path && strcmp(path, "-") != 0 && strncmp(path, "/dev/", strlen("/dev/")) != 0 &&
           strncmp(path, "/proc/", strlen("/proc/")) != 0 && stat(path, &info) == 0 &&
           S_ISREG(info.st_mode);
}

enum status layout_original(const struct workspace *workspace, struct job *job,
                            struct placed_model *model, struct error *err)
{
    if (has_lasting_path(job))
        return layout_in_place(job->data.model_path, model, err);
    struct folder folder = {workspace, "original", &job->data};
    struct path name = model_name(&folder);
    if (workspace_link(workspace, name.text, job->model_fd, err))
        return err->status;
    return complete(&folder, job->model_fd, model, err);
}

static enum status write_data(const struct folder *folder, const struct result *result,
                              const char *data_name, struct error *err)
{
    struct path name = name_in(folder, data_name ? data_name : DEFAULT_DATA_NAME);
    int fd;
    if (workspace_create(folder->workspace, name.text, &fd, err))
        return err->status;
    enum status status = result_write(result, RESULT_DATA, fd, err);
    close(fd);
    return status;
}

enum status layout_result(const struct workspace *workspace, struct job *job,
                          const struct result *result, struct placed_model *model,
                          struct error *err)
{
    struct folder folder = {workspace, "result", &job->data};
    struct path name = model_name(&folder);
    workspace_remove(workspace, folder.name);
    int fd;
    if ((result_size(result, RESULT_DATA) && write_data(&folder, result, job->data_name, err)) ||
        workspace_create(workspace, name.text, &fd, err))
        return err->status;
    enum status status = result_write(result, RESULT_MODEL, fd, err);
    if (!status)
        status = complete(&folder, fd, model, err);
    close(fd);
    return status;
}
