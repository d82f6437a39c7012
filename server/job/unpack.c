#include "server/job/unpack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/io/scan.h"
#include "server/base/files.h"
#include "server/files/archive_reader.h"
#include "server/files/packed_file.h"

struct models {
    size_t count, usual_count;
    const char *first, *second, *usual;
    bool is_checkpoint;
};

static struct models models_among(const struct data_files *files)
{
    struct models models = {0};
    const char *path;
    int fd;
    for (size_t i = 0; data_files_at(files, i, &path, &fd); i++) {
        models.is_checkpoint |= strcmp(path_file_name(path), "data.pkl") == 0;
        if (!path_names_model(path))
            continue;
        *(models.count++ ? &models.second : &models.first) = path;
        if (strcmp(path_file_name(path), "model.onnx") == 0 && !models.usual_count++)
            models.usual = path;
    }
    return models;
}

/* Locations are relative to the model's folder, so a member outside it has no use. */
static enum status take_model(struct job *job, struct data_files *members, const char *found,
                              struct error *err)
{
    char model[MEMBER_PATH_MAX_BYTES + 1]; /* The member's own name goes when it is handed over. */
    snprintf(model, sizeof model, "%s", found);
    size_t folder_length = (size_t)(path_file_name(model) - model);
    const char *path;
    int fd;
    while (data_files_at(members, 0, &path, &fd)) {
        bool is_model = strcmp(path, model) == 0;
        if (is_model && (job->model_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_from_errno(err, "keep a member of the archive open");
        if (is_model || path_names_folder(path) || strncmp(path, model, folder_length) != 0)
            data_files_drop_first(members);
        else if (data_files_move_first(members, &job->data, path + folder_length, err))
            return err->status;
    }
    return STATUS_OK;
}

/* A part's name becomes a path in the result, so it must be fit for that. */
static enum status take_parts(struct data_files *parts, struct data_files *members,
                              struct error *err)
{
    const char *name;
    int fd;
    while (data_files_at(parts, 0, &name, &fd)) {
        char path[MEMBER_PATH_MAX_BYTES + 1];
        bool fits = snprintf(path, sizeof path, "%s", name) < (int)sizeof path;
        path_restore(path);
        if (!fits || !*path || path_names_folder(path) || path_leaves_folder(path))
            return error_set(err, STATUS_INVALID_REQUEST,
                             "the file name \"%.200s\" must be a relative path without \"..\", of "
                             "at most %d bytes",
                             name, MEMBER_PATH_MAX_BYTES);
        if (data_files_move_first(parts, members, path, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status take_folder(struct job *job, struct data_files *members, struct error *err)
{
    if (take_parts(&job->data, members, err))
        return err->status;
    job->data = *members;
    *members = (struct data_files){0};
    job->options.folder = true;
    return STATUS_OK;
}

static enum status take_members(struct job *job, struct data_files *members, struct error *err)
{
    struct models models = models_among(members);
    if (!models.count)
        return error_set(err, STATUS_NOT_ONNX, "the archive has no file whose name ends in .onnx%s",
                         models.is_checkpoint ? "; it is a PyTorch checkpoint, so export it to "
                                                "ONNX first"
                                              : "");
    close(job->model_fd);
    job->model_fd = -1;
    if (job->kind == JOB_OPTIMIZE && (models.count > 1 || job->options.folder))
        return take_folder(job, members, err);
    if (models.count > 1 && models.usual_count != 1)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the archive has several models, such as \"%.180s\" and \"%.180s\"; pack "
                         "only one, or name only one model.onnx",
                         models.first, models.second);
    return take_model(job, members, models.usual ? models.usual : models.first, err);
}

struct mention {
    const char *name;
    bool is_found;
};

static enum status compare_location(void *context, const char *location, struct error *err)
{
    (void)err;
    struct mention *mention = context;
    mention->is_found |= strcmp(path_file_name(location), mention->name) == 0;
    return STATUS_OK;
}

/* Such a part would be ignored, and its sender would take it for optimized. */
static enum status refuse_model_as_data(const struct job *job, const char *part, struct error *err)
{
    struct mention mention = {path_file_name(part), false};
    struct scan scan = {.visit = compare_location, .context = &mention};
    /* The core has the better words for a file that is no model. */
    if (scan_model(job->model_fd, &scan, err) || mention.is_found)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_REQUEST,
                     "the \"data\" part \"%.200s\" is a second model; to optimize both, send it "
                     "as another \"model\" part",
                     part);
}

/* Whoever sends all files of a folder as data has the model itself among them. */
static const char *other_model(const struct job *job)
{
    struct packed_file model = packed_file_of(job->name, job->model_fd);
    const char *path;
    int fd;
    for (size_t i = 0; data_files_at(&job->data, i, &path, &fd); i++) {
        struct packed_file part = packed_file_of(path, fd);
        bool is_namesake = strcmp(path_file_name(path), path_file_name(job->name)) == 0;
        if (path_names_model(path) && !(is_namesake && files_are_equal(&model, &part)))
            return path;
    }
    return NULL;
}

enum status job_unpack(struct job *job, const struct config *config, bool is_local,
                       bool *was_archive, struct error *err)
{
    struct unpacking unpacking = {
        job->model_fd, config,       is_local ? temporary_folder() : config->data_dir,
        is_local,      &job->cancel, job->client_socket};
    const char *second_model = job->options.folder ? NULL : other_model(job);
    struct data_files members = {0};
    enum status status = archive_unpack(&unpacking, &members, was_archive, err);
    if (!status && *was_archive)
        status = take_members(job, &members, err);
    else if (!status && job->options.folder && !is_local)
        status = take_folder(job, &members, err);
    data_files_fini(&members);
    if (status || job->options.folder || !second_model)
        return status;
    return refuse_model_as_data(job, second_model, err);
}
