/* From the URI of a version's source to the folder that has its files. */
#include <stdlib.h>
#include <string.h>

#include "server/files/data_files.h"
#include "server/sources/mlflow/folder.h"

#define PROXY "/api/2.0/mlflow-artifacts/artifacts"

static enum status set_root(const struct mlflow *mlflow, struct mlflow_folder *folder,
                            const char *path, struct error *err)
{
    path += strspn(path, "/");
    if (path_leaves_folder(path))
        return error_set(err, STATUS_UPSTREAM, "the artifact path %s has a \"..\" step", path);
    bool needs_slash = *path && path[strlen(path) - 1] != '/';
    folder->root = mlflow_format(mlflow, needs_slash ? "%s/" : "%s", path);
    return folder->root ? STATUS_OK : error_no_memory(err);
}

/* Takes `server`. */
static enum status use_proxy(const struct mlflow *mlflow, char *server, const char *root,
                             struct mlflow_folder *folder, struct error *err)
{
    folder->access = ACCESS_PROXY;
    if (server) {
        folder->file_url = mlflow_format(mlflow, "%s" PROXY "/", server);
        folder->list_url = mlflow_format(mlflow, "%s" PROXY "?path=", server);
        free(server);
    }
    return folder->file_url && folder->list_url ? set_root(mlflow, folder, root, err)
                                                : error_no_memory(err);
}

/* mlflow_url with another host and port. */
static char *server_at(const struct mlflow *mlflow, const char *host, size_t host_length)
{
    char *base = mlflow_format(mlflow, "%b");
    const char *own = base ? strstr(base, "://") : NULL;
    char *server = NULL;
    if (own && asprintf(&server, "%.*s://%.*s%s", (int)(own - base), base, (int)host_length, host,
                        strchrnul(own + 3, '/')) < 0)
        server = NULL;
    free(base);
    return server;
}

/* Whoever may register a version chooses its source, and our key may read more than they may. */
static bool is_listed_bucket(const struct config *config, const char *path)
{
    size_t length = strcspn(path, "/");
    for (size_t i = 0; i < config->mlflow_buckets.count; i++) {
        const char *listed = config->mlflow_buckets.items[i];
        if (strlen(listed) == length && strncmp(listed, path, length) == 0)
            return true;
    }
    return false;
}

/* Leaves the folder without a root if we cannot reach that kind of URI ourselves. */
static enum status reach(const struct mlflow *mlflow, const char *uri, struct mlflow_folder *folder,
                         struct error *err)
{
    const char *rest = mlflow_after(uri, "mlflow-artifacts://");
    if (rest && *rest != '/') {
        size_t length = strcspn(rest, "/");
        return use_proxy(mlflow, server_at(mlflow, rest, length), rest + length, folder, err);
    }
    rest = mlflow_after(uri, "mlflow-artifacts:");
    if (rest)
        return use_proxy(mlflow, mlflow_format(mlflow, "%b"), rest, folder, err);
    rest = strstr(uri, PROXY "/");
    if (rest && (mlflow_after(uri, "http://") || mlflow_after(uri, "https://")))
        return use_proxy(mlflow, strndup(uri, (size_t)(rest - uri)), rest + strlen(PROXY), folder,
                         err);
    rest = mlflow_after(uri, "s3://");
    if (!rest || !mlflow->config->s3_endpoint || !is_listed_bucket(mlflow->config, rest))
        return STATUS_OK;
    folder->access = ACCESS_S3;
    folder->bucket = strndup(rest, strcspn(rest, "/"));
    return folder->bucket ? set_root(mlflow, folder, strchrnul(rest, '/'), err)
                          : error_no_memory(err);
}

enum status mlflow_folder_at(struct mlflow *mlflow, const char *uri, struct mlflow_folder *folder,
                             struct error *err)
{
    enum status status = reach(mlflow, uri, folder, err);
    if (status || folder->root)
        return status;
    return error_set(err, STATUS_UPSTREAM,
                     "cannot write to %s: the experiment onnxfuse must keep its artifacts behind "
                     "MLflow's proxy, or in one of mlflow_buckets",
                     uri);
}

/* Takes the URLs. `list_url` is NULL only by design or along with a NULL `file_url`. */
static enum status use_server(const struct mlflow *mlflow, char *file_url, char *list_url,
                              const char *root, struct mlflow_folder *folder, struct error *err)
{
    folder->access = ACCESS_SERVER;
    folder->file_url = file_url;
    folder->list_url = list_url;
    return file_url ? set_root(mlflow, folder, root, err) : error_no_memory(err);
}

static enum status locate_logged(struct mlflow *mlflow, const char *id,
                                 struct mlflow_folder *folder, struct error *err)
{
    json_t *reply = NULL;
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/logged-models/%q", id);
    enum status status = mlflow_get(mlflow, url, &reply, err);
    if (!status)
        status = reach(mlflow, mlflow_text(reply, "model.info.artifact_uri"), folder, err);
    json_decref(reply);
    if (status || folder->root)
        return status;
    char *files = mlflow_format(
        mlflow, "%b/ajax-api/2.0/mlflow/logged-models/%q/artifacts/files?artifact_file_path=", id);
    char *list = mlflow_format(
        mlflow,
        "%b" MLFLOW_API "/logged-models/%q/artifacts/directories?artifact_directory_path=", id);
    status = use_server(mlflow, files, list, "", folder, err);
    return status || list ? status : error_no_memory(err);
}

/* Since MLflow 3, runs:/RUN/NAME first of all means the model that the run logged as NAME. */
static enum status locate_logged_by_run(struct mlflow *mlflow, const json_t *run, const char *name,
                                        struct mlflow_folder *folder, struct error *err)
{
    const char *run_id = mlflow_text(run, "run.info.run_id");
    json_t *body =
        json_pack("{s[s] so}", "experiment_ids", mlflow_text(run, "run.info.experiment_id"),
                  "filter", json_sprintf("source_run_id = '%s' AND name = '%s'", run_id, name));
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/logged-models/search");
    json_t *reply = NULL;
    enum status status = mlflow_send(mlflow, "POST", url, body, &reply, err);
    const json_t *newest = json_array_get(json_object_get(reply, "models"), 0);
    if (newest)
        status = locate_logged(mlflow, mlflow_text(newest, "info.model_id"), folder, err);
    json_decref(reply);
    return status;
}

static enum status locate_run_files(struct mlflow *mlflow, const json_t *run, const char *path,
                                    struct mlflow_folder *folder, struct error *err)
{
    const char *id = mlflow_text(run, "run.info.run_id");
    char *uri = mlflow_format(mlflow, "%s/%s", mlflow_text(run, "run.info.artifact_uri"), path);
    enum status status = uri ? reach(mlflow, uri, folder, err) : error_no_memory(err);
    free(uri);
    if (status || folder->root)
        return status;
    char *files = mlflow_format(mlflow, "%b/get-artifact?run_id=%q&path=", id);
    char *list = mlflow_format(mlflow, "%b" MLFLOW_API "/artifacts/list?run_id=%q&path=", id);
    status = use_server(mlflow, files, list, path, folder, err);
    return status || list ? status : error_no_memory(err);
}

/* `rest` is RUN/PATH. */
static enum status locate_in_run(struct mlflow *mlflow, const char *rest,
                                 struct mlflow_folder *folder, struct error *err)
{
    char id[128];
    size_t length = strcspn(rest, "/");
    snprintf(id, sizeof id, "%.*s", (int)length, rest);
    const char *path = rest + length + strspn(rest + length, "/");
    json_t *run = NULL;
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/runs/get?run_id=%q", id);
    enum status status = mlflow_get(mlflow, url, &run, err);
    /* A logged model's name has none of these. */
    if (!status && *path && !strpbrk(path, "/:.%\"'"))
        status = locate_logged_by_run(mlflow, run, path, folder, err);
    if (!status && !folder->root)
        status = locate_run_files(mlflow, run, path, folder, err);
    json_decref(run);
    return status;
}

static enum status locate(struct mlflow *mlflow, const json_t *version, const char *uri,
                          struct mlflow_folder *folder, struct error *err)
{
    const char *rest = mlflow_after(uri, "runs:/");
    if (rest)
        return locate_in_run(mlflow, rest, folder, err);
    enum status status = reach(mlflow, uri, folder, err);
    if (status || folder->root)
        return status;
    rest = mlflow_after(uri, "models:/");
    if (!rest)
        rest = mlflow_after(mlflow_text(version, "source"), "models:/");
    if (rest && !strpbrk(rest, "/@"))
        return locate_logged(mlflow, rest, folder, err);
    char *files = mlflow_format(mlflow, "%b/model-versions/get-artifact?name=%q&version=%q&path=",
                                mlflow_text(version, "name"), mlflow_text(version, "version"));
    return use_server(mlflow, files, NULL, "", folder, err);
}

enum status mlflow_folder_of_version(struct mlflow *mlflow, const json_t *version,
                                     struct mlflow_folder *folder, struct error *err)
{
    char *url =
        mlflow_format(mlflow, "%b" MLFLOW_API "/model-versions/get-download-uri?name=%q&version=%q",
                      mlflow_text(version, "name"), mlflow_text(version, "version"));
    json_t *reply = NULL;
    enum status status = mlflow_get(mlflow, url, &reply, err);
    if (!status)
        status = locate(mlflow, version, mlflow_text(reply, "artifact_uri"), folder, err);
    json_decref(reply);
    if (!status && (folder->list_url || folder->access == ACCESS_S3))
        status = mlflow_folder_list(mlflow, folder, err);
    return status;
}
