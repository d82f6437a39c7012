/* The files of an optimized version: the result, the source's other files, and a new MLmodel. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/sources/mlflow/job.h"

#define REPORT_NAME "onnxfuse-report.json"

struct upload {
    struct origin_run *run;
    struct mlflow_job *job;
    struct mlflow_folder folder;
    json_t *sizes; /* Of what was sent, by path. */
    uint64_t total_bytes;
};

/* Closes `fd`. */
static enum status send_file(struct upload *upload, const char *path, int fd, struct error *err)
{
    struct stat info = {0};
    enum status status = STATUS_OK;
    if (fstat(fd, &info) != 0)
        status = file_error(err, "measure", path);
    else if (json_object_get(upload->sizes, path))
        status = error_set(err, STATUS_INVALID_MODEL, "the model's file may not be named %s", path);
    else if (json_object_set_new_nocheck(upload->sizes, path, json_integer(info.st_size)))
        status = error_no_memory(err);
    else
        status = mlflow_folder_write(&upload->job->mlflow, &upload->folder, path, fd,
                                     (uint64_t)info.st_size, err);
    upload->total_bytes += (uint64_t)info.st_size;
    close(fd);
    return status;
}

static enum status send_part(struct upload *upload, enum result_part part, const char *path,
                             struct error *err)
{
    int fd;
    if (!path)
        return error_no_memory(err);
    if (origin_open_result(upload->run, part, &fd, err))
        return err->status;
    return fd < 0 ? STATUS_OK : send_file(upload, path, fd, err);
}

/* A second download would count against the budget again. */
static enum status send_samples(struct upload *upload, const char *path, struct error *err)
{
    int fd = fcntl(job_file(upload->run->job, "samples"), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? file_error(err, "open", path) : send_file(upload, path, fd, err);
}

static enum status carry_over(struct upload *upload, const char *path, struct error *err)
{
    struct mlflow_job *job = upload->job;
    /* MLflow may keep a second MLmodel, and a note of which version was downloaded. */
    if (strcmp(path, MLMODEL_NAME) == 0 || strcmp(path, "metadata/" MLMODEL_NAME) == 0 ||
        strcmp(path, "registered_model_meta") == 0 || json_object_get(job->replaced, path) ||
        json_object_get(upload->sizes, path))
        return STATUS_OK;
    if (job->samples_path && strcmp(path, job->samples_path) == 0)
        return send_samples(upload, path, err);
    int fd;
    if (mlflow_folder_read(&job->mlflow, &job->source, path, &upload->run->budget_bytes, &fd, err))
        return err->status;
    return fd < 0 ? STATUS_OK : send_file(upload, path, fd, err);
}

static enum status carry_over_keys(struct upload *upload, json_t *files, struct error *err)
{
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        if (carry_over(upload, json_object_iter_key(at), err))
            return err->status;
    }
    return STATUS_OK;
}

/* For a folder that cannot be listed. */
static enum status carry_over_named(struct upload *upload, struct error *err)
{
    static const char *const naming[] = {MLMODEL_EXAMPLE,
                                         "saved_input_example_info.serving_input_path"};
    struct mlmodel *mlmodel = upload->job->mlmodel;
    if (mlmodel_text(mlmodel, "flavors.onnx.code") ||
        mlmodel_text(mlmodel, "flavors.python_function.code"))
        return error_set(err, STATUS_UPSTREAM,
                         "the version has a code folder, but MLflow cannot list its source; "
                         "register it by a models:/ or runs:/ URI");
    for (size_t i = 0; i < sizeof naming / sizeof *naming; i++) {
        const char *path = mlmodel_text(mlmodel, naming[i]);
        if (path && !path_leaves_folder(path) && carry_over(upload, path, err))
            return err->status;
    }
    if (upload->job->samples_path && carry_over(upload, upload->job->samples_path, err))
        return err->status;
    return carry_over_keys(upload, upload->job->pins.files, err);
}

static enum status carry_over_all(struct upload *upload, struct error *err)
{
    json_t *files = upload->job->source.sizes;
    return files ? carry_over_keys(upload, files, err) : carry_over_named(upload, err);
}

static enum status send_mlmodel(struct upload *upload, const char *model_id, const char *uri,
                                struct error *err)
{
    struct mlmodel_copy copy = {model_id, uri, upload->total_bytes};
    int fd;
    if (file_open_nameless(upload->run->config->data_dir, &fd, err))
        return err->status;
    if (!mlmodel_write(upload->job->mlmodel, &copy, fd, err))
        return send_file(upload, MLMODEL_NAME, fd, err);
    close(fd);
    return err->status;
}

/* MLflow has been seen to answer 200 to an upload and store an empty file. */
static enum status check_sizes(struct upload *upload, struct error *err)
{
    if (mlflow_folder_list(&upload->job->mlflow, &upload->folder, err))
        return err->status;
    json_t *sent = upload->sizes;
    for (void *at = json_object_iter(sent); at; at = json_object_iter_next(sent, at)) {
        const char *path = json_object_iter_key(at);
        if (!json_equal(json_object_iter_value(at), json_object_get(upload->folder.sizes, path)))
            return error_set(err, STATUS_UNREACHABLE, "%s was not stored whole", path);
    }
    return STATUS_OK;
}

enum status mlflow_upload_result(struct origin_run *run, const char *model_id, const char *uri,
                                 struct error *err)
{
    struct mlflow_job *job = run->state;
    struct upload upload = {.run = run, .job = job, .sizes = json_object()};
    char *data_path = mlflow_path_beside(job->model_path, DEFAULT_DATA_NAME);
    bool has_failed = mlflow_folder_at(&job->mlflow, uri, &upload.folder, err) ||
                      send_part(&upload, PART_OF_MODEL, job->model_path, err) ||
                      send_part(&upload, PART_OF_DATA, data_path, err) ||
                      send_part(&upload, PART_OF_REPORT, REPORT_NAME, err) ||
                      carry_over_all(&upload, err) || send_mlmodel(&upload, model_id, uri, err) ||
                      check_sizes(&upload, err);
    free(data_path);
    json_decref(upload.sizes);
    mlflow_folder_fini(&upload.folder);
    return has_failed ? err->status : STATUS_OK;
}
