/* Requests to the MLflow server. Each takes its URL, which may be NULL for lack of memory. */
#ifndef SERVER_SOURCES_MLFLOW_API_H
#define SERVER_SOURCES_MLFLOW_API_H

#include "server/net/client.h"

#define MLFLOW_API "/api/2.0/mlflow"

struct mlflow {
    const struct config *config;
    const atomic_bool *cancel;
    int64_t limit_ms; /* Optional: each call gets one try of that length, as somebody waits. */
    /* Of the latest call: its status or 0, and MLflow's error_code or an empty text. */
    long http_status;
    char error_code[48];
};

/*
 * A new text, or NULL. In the format %b is mlflow_url, and the others take a text: %s as it is,
 * %q escaped, and %p escaped but for its slashes.
 */
char *mlflow_format(const struct mlflow *mlflow, const char *format, ...);

MUST_CHECK enum status mlflow_get(struct mlflow *mlflow, char *url, json_t **reply,
                                  struct error *err);

/* Takes the body too. `reply` may be NULL. */
MUST_CHECK enum status mlflow_send(struct mlflow *mlflow, const char *method, char *url,
                                   json_t *body, json_t **reply, struct error *err);

/* A POST that is never repeated, since each one that arrives makes something new. */
MUST_CHECK enum status mlflow_create(struct mlflow *mlflow, char *url, json_t *body, json_t **reply,
                                     struct error *err);

MUST_CHECK enum status mlflow_download(struct mlflow *mlflow, char *url, uint64_t *budget_bytes,
                                       int *fd, struct error *err);
MUST_CHECK enum status mlflow_upload(struct mlflow *mlflow, char *url, int fd, uint64_t size,
                                     struct error *err);

/* Whether the latest call was refused because its subject is missing, or is there already. */
bool mlflow_was_missing(const struct mlflow *mlflow);
bool mlflow_was_taken(const struct mlflow *mlflow);

/* These take a path such as "model.info.model_id", and give NULL, "" or 0 if nothing is there. */
json_t *mlflow_member(const json_t *object, const char *path);
const char *mlflow_text(const json_t *object, const char *path);
int64_t mlflow_number(const json_t *object, const char *path);

/* From the object's list of tags, or an empty text. */
const char *mlflow_tag(const json_t *object, const char *key);

/* What follows the prefix, or NULL if the text starts otherwise. */
const char *mlflow_after(const char *text, const char *prefix);

#endif
