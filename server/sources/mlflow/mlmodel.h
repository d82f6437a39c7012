/* The YAML file MLmodel, which says what a model's folder holds. */
#ifndef SERVER_SOURCES_MLFLOW_MLMODEL_H
#define SERVER_SOURCES_MLFLOW_MLMODEL_H

#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

#define MLMODEL_NAME "MLmodel"
#define MLMODEL_EXAMPLE "saved_input_example_info.artifact_path"

struct mlmodel;

MUST_CHECK enum status mlmodel_create(int fd, struct mlmodel **mlmodel, struct error *err);
void mlmodel_destroy(struct mlmodel *mlmodel);

/* The text at a path such as "flavors.onnx.data". NULL if there is none, or it is null. */
const char *mlmodel_text(struct mlmodel *mlmodel, const char *path);

/* The flavors' names, with commas between. */
void mlmodel_name_flavors(struct mlmodel *mlmodel, char *names, size_t size);

/* What is true of a copy rather than of its source. */
struct mlmodel_copy {
    const char *model_id, *artifact_uri;
    uint64_t size_bytes;
};

/* Only `mlmodel_destroy` may follow. */
MUST_CHECK enum status mlmodel_write(struct mlmodel *mlmodel, const struct mlmodel_copy *copy,
                                     int fd, struct error *err);

#endif
