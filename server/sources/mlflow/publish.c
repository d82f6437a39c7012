/*
 * Registers a result once. MLflow has no conditional creation, so we look for our tag before the
 * work, before creating and afterwards, and the lowest number wins.
 */
#include <string.h>

#include "server/sources/mlflow/job.h"

static enum status note_result(struct origin_run *run, const json_t *result, struct error *err)
{
    struct mlflow_job *job = run->state;
    char uri[400];
    snprintf(uri, sizeof uri, "models:/%s/%s", mlflow_text(result, "name"),
             mlflow_text(result, "version"));
    if (mlflow_mark_handled(&job->mlflow, job->version, "published", uri, err) &&
        err->status != STATUS_UPSTREAM) /* Say the source was deleted: the result still stands. */
        return err->status;
    return origin_note(run, "published",
                       json_pack("{ss ss}", "model", mlflow_text(result, "name"), "version",
                                 mlflow_text(result, "version")),
                       err);
}

enum status mlflow_look_for_result(struct origin_run *run, bool *is_found, struct error *err)
{
    struct mlflow_job *job = run->state;
    json_t *result = NULL;
    enum status status =
        mlflow_keep_first(&job->mlflow, origin_text(run, "publish_to"), job->id.text, &result, err);
    *is_found = result != NULL;
    if (result)
        status = note_result(run, result, err);
    json_decref(result);
    return status;
}

static enum status create_logged_model(struct mlflow *mlflow, json_t **logged, struct error *err)
{
    json_t *experiment = NULL;
    if (mlflow_get_experiment(mlflow, &experiment, err))
        return err->status;
    json_t *body = json_pack("{ss ss}", "experiment_id", mlflow_text(experiment, "experiment_id"),
                             "name", "optimized");
    json_decref(experiment);
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/logged-models");
    return mlflow_create(mlflow, url, body, logged, err);
}

static char *logged_model_url(const struct mlflow *mlflow, const char *model_id)
{
    return mlflow_format(mlflow, "%b" MLFLOW_API "/logged-models/%q", model_id);
}

static enum status finish_logged_model(struct mlflow *mlflow, const char *model_id,
                                       struct error *err)
{
    json_t *body = json_pack("{ss ss}", "model_id", model_id, "status", "LOGGED_MODEL_READY");
    return mlflow_send(mlflow, "PATCH", logged_model_url(mlflow, model_id), body, NULL, err);
}

/* So that `mlflow gc` frees its files. If this fails, only space is lost. */
static void discard_logged_model(struct mlflow *mlflow, const char *model_id)
{
    struct error err;
    enum status status = mlflow_send(mlflow, "DELETE", logged_model_url(mlflow, model_id),
                                     json_object(), NULL, &err);
    (void)status;
}

/* The source's own model is never created: if it is gone, somebody has deleted it. */
static enum status create_target(struct origin_run *run, struct mlflow *mlflow, struct error *err)
{
    const char *name = origin_text(run, "publish_to");
    if (strcmp(name, origin_text(run, "model")) == 0)
        return STATUS_OK;
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/registered-models/create");
    enum status status =
        mlflow_send(mlflow, "POST", url, json_pack("{ss}", "name", name), NULL, err);
    return status && !mlflow_was_taken(mlflow) ? status : STATUS_OK;
}

/*
 * While we worked, the version may have got tags or a description. Or it was deleted, and its
 * number given to another.
 */
static enum status reread_source(struct origin_run *run, struct error *err)
{
    struct mlflow_job *job = run->state;
    json_t *version = NULL;
    struct mlflow_id id = {0};
    enum status status = mlflow_get_version(&job->mlflow, origin_text(run, "model"),
                                            origin_text(run, "version"), &version, err);
    if (!status)
        status = mlflow_id_of(version, &id, err);
    if (status ? mlflow_was_missing(&job->mlflow) : strcmp(id.text, job->id.text) != 0)
        status = error_set(err, STATUS_UPSTREAM, "the version was deleted while it was optimized");
    if (!status) {
        json_decref(job->version);
        job->version = json_incref(version);
    }
    json_decref(version);
    return status;
}

/* Nothing is added to the source's, which may be as long as MLflow allows. */
static json_t *description_of(const struct origin_run *run)
{
    const struct mlflow_job *job = run->state;
    const char *given = mlflow_text(job->version, "description");
    return *given ? json_string(given)
                  : json_sprintf("Version %s of %s, optimized by onnxfuse.",
                                 origin_text(run, "version"), origin_text(run, "model"));
}

/* If the answer is lost the job is put off, and its next attempt starts by looking. */
static enum status create_version(struct origin_run *run, const char *model_id, struct error *err)
{
    struct mlflow_job *job = run->state;
    json_t *body = json_pack("{ss so ss so so}", "name", origin_text(run, "publish_to"), "source",
                             json_sprintf("models:/%s", model_id), "model_id", model_id,
                             "description", description_of(run), "tags", mlflow_tags_of(run));
    char *url = mlflow_format(&job->mlflow, "%b" MLFLOW_API "/model-versions/create");
    bool is_found;
    if (mlflow_create(&job->mlflow, url, body, NULL, err) ||
        mlflow_look_for_result(run, &is_found, err))
        return err->status;
    return is_found ? STATUS_OK
                    : error_set(err, STATUS_UNREACHABLE, "MLflow does not list the new version");
}

enum status mlflow_publish(struct origin_run *run, struct error *err)
{
    struct mlflow *mlflow = &((struct mlflow_job *)run->state)->mlflow;
    json_t *logged = NULL;
    /* Asking now as well spares the upload of a result that may not be published. */
    if (origin_may_publish(run, err) || create_logged_model(mlflow, &logged, err))
        return err->status;
    const char *model_id = mlflow_text(logged, "model.info.model_id");
    const char *uri = mlflow_text(logged, "model.info.artifact_uri");
    bool is_found = false;
    bool has_failed = mlflow_upload_result(run, model_id, uri, err) ||
                      finish_logged_model(mlflow, model_id, err) || reread_source(run, err) ||
                      create_target(run, mlflow, err) ||
                      mlflow_look_for_result(run, &is_found, err) ||
                      (!is_found && origin_may_publish(run, err));
    if (has_failed || is_found)
        discard_logged_model(mlflow, model_id);
    else
        has_failed = create_version(run, model_id, err) != STATUS_OK;
    json_decref(logged);
    return has_failed ? err->status : STATUS_OK;
}
