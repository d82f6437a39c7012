/* The folder of a model's files, wherever MLflow keeps it. */
#ifndef SERVER_SOURCES_MLFLOW_FOLDER_H
#define SERVER_SOURCES_MLFLOW_FOLDER_H

#include "server/sources/mlflow/api.h"

enum mlflow_access {
    ACCESS_PROXY,  /* MLflow's artifact proxy. */
    ACCESS_S3,     /* A bucket at s3_endpoint. */
    ACCESS_SERVER, /* MLflow reads from its store for us. It cannot write. */
};

/* Starts zeroed. */
struct mlflow_folder {
    enum mlflow_access access;
    char *root; /* Empty, or ends with a slash. It goes before a file's path. */
    char *bucket;
    char *file_url, *list_url; /* A path is appended. Not every folder can be listed. */
    json_t *sizes;             /* By path, once it has been listed. */
};

/* For reading. It is listed if it can be. */
MUST_CHECK enum status mlflow_folder_of_version(struct mlflow *mlflow, const json_t *version,
                                                struct mlflow_folder *folder, struct error *err);

/* For writing. */
MUST_CHECK enum status mlflow_folder_at(struct mlflow *mlflow, const char *uri,
                                        struct mlflow_folder *folder, struct error *err);

MUST_CHECK enum status mlflow_folder_list(struct mlflow *mlflow, struct mlflow_folder *folder,
                                          struct error *err);

/* `fd` is -1 if there is no such file. */
MUST_CHECK enum status mlflow_folder_read(struct mlflow *mlflow, const struct mlflow_folder *folder,
                                          const char *path, uint64_t *budget_bytes, int *fd,
                                          struct error *err);

/* The same for a file that describes the model, and is then read into memory. */
MUST_CHECK enum status mlflow_folder_read_small(struct mlflow *mlflow,
                                                const struct mlflow_folder *folder,
                                                const char *path, int *fd, struct error *err);

MUST_CHECK enum status mlflow_folder_write(struct mlflow *mlflow,
                                           const struct mlflow_folder *folder, const char *path,
                                           int fd, uint64_t size, struct error *err);

/*
 * The path of `name` in the folder of `file`, as a listing has it: without "." steps and doubled
 * slashes. A new text, or NULL.
 */
char *mlflow_path_beside(const char *file, const char *name);

void mlflow_folder_fini(struct mlflow_folder *folder);

#endif
