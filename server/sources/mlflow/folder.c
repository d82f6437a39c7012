#include "server/sources/mlflow/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/files/data_files.h"
#include "server/net/s3/s3.h"

#define SMALL_FILE_MAX_MIB 4

struct listing {
    struct mlflow *mlflow;
    struct mlflow_folder *folder;
    json_t *pending; /* Paths of folders: empty, or ending with a slash. */
};

/* A NULL path stands for lack of memory. */
static enum status add_entry(struct listing *listing, const char *path, bool is_folder,
                             int64_t size, struct error *err)
{
    json_t *sizes = listing->folder->sizes;
    uint64_t most = listing->mlflow->config->max_parts;
    if (!path)
        return error_no_memory(err);
    if (path_leaves_folder(path))
        return error_set(err, STATUS_UPSTREAM, "the file %s is outside the model's folder", path);
    if (json_object_size(sizes) + json_array_size(listing->pending) > most)
        return error_set(err, STATUS_LIMIT,
                         "the model has more than %" PRIu64 " files and folders (max_parts)", most);
    if (!text_is_utf8(path, strlen(path)))
        return error_set(err, STATUS_UPSTREAM, "the name of the file %s is not UTF-8", path);
    if (is_folder ? json_array_append_new(listing->pending, json_sprintf("%s/", path))
                  : json_object_set_new(sizes, path, json_integer(size)))
        return error_no_memory(err);
    return STATUS_OK;
}

static enum status add_object(void *context, const char *key, uint64_t size_bytes,
                              int64_t modified_ms, struct error *err)
{
    (void)modified_ms;
    struct listing *listing = context;
    const char *path = mlflow_after(key, listing->folder->root);
    if (!path || !*path_file_name(path))
        return STATUS_OK;
    return add_entry(listing, path, false, (int64_t)size_bytes, err);
}

static enum status list_level(struct listing *listing, const char *level, struct error *err)
{
    struct mlflow *mlflow = listing->mlflow;
    const struct mlflow_folder *folder = listing->folder;
    char *url = mlflow_format(mlflow, "%s%p%p", folder->list_url, folder->root, level);
    if (url && url[strlen(url) - 1] == '/')
        url[strlen(url) - 1] = '\0';
    json_t *reply = NULL;
    enum status status = mlflow_get(mlflow, url, &reply, err);
    const json_t *files = json_object_get(reply, "files");
    for (size_t i = 0; !status && i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        /* The proxy gives a bare name, and the server a longer path. */
        char *path =
            mlflow_format(mlflow, "%s%s", level, path_file_name(mlflow_text(file, "path")));
        status = add_entry(listing, path, json_is_true(json_object_get(file, "is_dir")),
                           mlflow_number(file, "file_size"), err);
        free(path);
    }
    json_decref(reply);
    return status;
}

static struct s3_object object_in(const struct mlflow *mlflow, const struct mlflow_folder *folder,
                                  const char *key)
{
    return (struct s3_object){
        .config = mlflow->config, .cancel = mlflow->cancel, .bucket = folder->bucket, .key = key};
}

enum status mlflow_folder_list(struct mlflow *mlflow, struct mlflow_folder *folder,
                               struct error *err)
{
    json_decref(folder->sizes);
    folder->sizes = json_object();
    struct listing listing = {mlflow, folder, json_pack("[s]", "")};
    enum status status = folder->sizes && listing.pending ? STATUS_OK : error_no_memory(err);
    if (!status && folder->access == ACCESS_S3) {
        struct s3_object prefix = object_in(mlflow, folder, folder->root);
        status = s3_list(&prefix, add_object, &listing, err);
    } else {
        for (size_t i = 0; !status && i < json_array_size(listing.pending); i++)
            status =
                list_level(&listing, json_string_value(json_array_get(listing.pending, i)), err);
    }
    json_decref(listing.pending);
    return status;
}

static enum status download(struct mlflow *mlflow, const struct mlflow_folder *folder,
                            const char *path, uint64_t *budget_bytes, int *fd, struct error *err)
{
    if (folder->access != ACCESS_S3) {
        char *url = mlflow_format(mlflow, "%s%p%p", folder->file_url, folder->root, path);
        return mlflow_download(mlflow, url, budget_bytes, fd, err);
    }
    char *key = mlflow_format(mlflow, "%s%s", folder->root, path);
    struct s3_object object = object_in(mlflow, folder, key);
    enum status status = key ? s3_download(&object, budget_bytes, fd, err) : error_no_memory(err);
    free(key);
    return status;
}

enum status mlflow_folder_read(struct mlflow *mlflow, const struct mlflow_folder *folder,
                               const char *path, uint64_t *budget_bytes, int *fd, struct error *err)
{
    *fd = -1;
    /* Some servers answer 500 for a missing file, which would pass for an outage. */
    const json_t *size = json_object_get(folder->sizes, path);
    if (folder->sizes && !size)
        return STATUS_OK;
    if (download(mlflow, folder, path, budget_bytes, fd, err))
        return !size && mlflow_was_missing(mlflow) ? STATUS_OK : err->status;
    /* A download need not state its length, so only the listing shows that it was cut short. */
    struct stat info;
    if (!size || (*fd >= 0 && fstat(*fd, &info) == 0 && info.st_size == json_integer_value(size)))
        return STATUS_OK;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return error_set(err, STATUS_UNREACHABLE, "%s did not arrive with its listed size", path);
}

enum status mlflow_folder_read_small(struct mlflow *mlflow, const struct mlflow_folder *folder,
                                     const char *path, int *fd, struct error *err)
{
    uint64_t budget_bytes = (uint64_t)SMALL_FILE_MAX_MIB << 20;
    enum status status = mlflow_folder_read(mlflow, folder, path, &budget_bytes, fd, err);
    if (status == STATUS_LIMIT)
        return error_set(err, status, "%s is larger than %d MiB", path, SMALL_FILE_MAX_MIB);
    return status;
}

enum status mlflow_folder_write(struct mlflow *mlflow, const struct mlflow_folder *folder,
                                const char *path, int fd, uint64_t size, struct error *err)
{
    if (folder->access != ACCESS_S3) {
        char *url = mlflow_format(mlflow, "%s%p%p", folder->file_url, folder->root, path);
        return mlflow_upload(mlflow, url, fd, size, err);
    }
    char *key = mlflow_format(mlflow, "%s%s", folder->root, path);
    struct s3_object object = object_in(mlflow, folder, key);
    enum status status = key ? s3_upload(&object, fd, err) : error_no_memory(err);
    free(key);
    return status;
}

char *mlflow_path_beside(const char *file, const char *name)
{
    char *path;
    if (asprintf(&path, "%.*s%s", (int)(path_file_name(file) - file), file, name) < 0)
        return NULL;
    char *end = path;
    for (const char *at = path; *at; at++) {
        bool starts_step = end == path || end[-1] == '/';
        if (!starts_step || (*at != '/' && !mlflow_after(at, "./")))
            *end++ = *at;
    }
    *end = '\0';
    return path;
}

void mlflow_folder_fini(struct mlflow_folder *folder)
{
    free(folder->root);
    free(folder->bucket);
    free(folder->file_url);
    free(folder->list_url);
    json_decref(folder->sizes);
    *folder = (struct mlflow_folder){0};
}
