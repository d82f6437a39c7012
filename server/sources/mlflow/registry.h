/* What onnxfuse keeps in the registry itself, where it outlasts jobs and all replicas see it. */
#ifndef SERVER_SOURCES_MLFLOW_REGISTRY_H
#define SERVER_SOURCES_MLFLOW_REGISTRY_H

#include "server/sources/mlflow/api.h"

/* On a version of ours: the id of the version that it was made from. */
#define MLFLOW_TAG_SOURCE_ID "onnxfuse.source_id"

/* Tells a version from every other, even from a deleted one that had its name and number. */
struct mlflow_id {
    char text[33];
};

MUST_CHECK enum status mlflow_id_of(const json_t *version, struct mlflow_id *id, struct error *err);

MUST_CHECK enum status mlflow_get_version(struct mlflow *mlflow, const char *name,
                                          const char *number, json_t **version, struct error *err);

/* Tags a source version as dealt with, and says how. */
MUST_CHECK enum status mlflow_mark_handled(struct mlflow *mlflow, const json_t *version,
                                           const char *outcome, const char *detail,
                                           struct error *err);
bool mlflow_is_handled(const json_t *version);

/* Whether we registered it, as opposed to someone who copied it with its tags. */
bool mlflow_is_published(const json_t *version);

/* The first version of that model that we made from the source, or NULL. Removes any later one. */
MUST_CHECK enum status mlflow_keep_first(struct mlflow *mlflow, const char *name,
                                         const char *source_id, json_t **first, struct error *err);

/* The experiment that holds our results' files. It is created if need be. */
MUST_CHECK enum status mlflow_get_experiment(struct mlflow *mlflow, json_t **experiment,
                                             struct error *err);

#endif
