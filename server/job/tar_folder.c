#include "server/job/tar_folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/files/tar_reader.h"

enum claim { CLAIM_NONE, CLAIM_SUFFIX, CLAIM_USUAL_NAME };

/* How surely a member is the model. macOS packs a file's attributes as ._NAME beside it. */
static enum claim claim_of(const char *path)
{
    const char *name = path_file_name(path);
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcasecmp(suffix, ".onnx") != 0 || strncmp(name, "._", 2) == 0)
        return CLAIM_NONE;
    return strcmp(name, "model.onnx") == 0 ? CLAIM_USUAL_NAME : CLAIM_SUFFIX;
}

/* NULL, with an error, unless one member has the best claim. */
static const char *find_model(const struct data_files *members, struct error *err)
{
    const char *model = NULL;
    const char *rival = NULL;
    enum claim best = CLAIM_NONE;
    const char *path;
    int fd;
    for (size_t i = 0; data_files_at(members, i, &path, &fd); i++) {
        enum claim claim = claim_of(path);
        if (claim == CLAIM_NONE || claim < best)
            continue;
        rival = claim == best ? model : NULL;
        model = path;
        best = claim;
    }
    if (!model)
        error_set(err, STATUS_NOT_ONNX, "the tar has no file whose name ends in .onnx");
    else if (rival)
        error_set(err, STATUS_INVALID_REQUEST,
                  "the tar has several models, such as \"%.180s\" and \"%.180s\"; pack only one, "
                  "or name only one model.onnx",
                  model, rival);
    return rival ? NULL : model;
}

/* Locations are relative to the model's folder, so a member outside it has no use. */
static enum status hand_over(struct data_files *members, const char *model, struct job *job,
                             struct error *err)
{
    size_t folder_length = (size_t)(path_file_name(model) - model);
    const char *path;
    int fd;
    for (; data_files_at(members, 0, &path, &fd); data_files_drop_first(members)) {
        if (strncmp(path, model, folder_length) != 0)
            continue;
        int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (copy < 0)
            return error_from_errno(err, "keep a member of the tar open");
        if (strcmp(path, model) == 0) {
            close(job->model_fd);
            job->model_fd = copy;
        } else if (data_files_take(&job->data, path + folder_length, copy, err)) {
            return err->status;
        }
    }
    return STATUS_OK;
}

static enum status adopt(struct data_files *members, struct job *job, struct error *err)
{
    const char *found = find_model(members, err);
    if (!found)
        return err->status;
    char *model = strdup(found); /* The member's own name goes when it is handed over. */
    enum status status = model ? hand_over(members, model, job, err) : error_no_memory(err);
    free(model);
    return status;
}

enum status tar_folder_open(struct job *job, const struct config *config, struct error *err)
{
    struct data_files members = {0};
    bool is_tar;
    enum status status =
        tar_unpack(job->model_fd, job->client_socket, &job->cancel, config, &members, &is_tar, err);
    if (!status && is_tar)
        status = adopt(&members, job, err);
    data_files_fini(&members);
    return status;
}
