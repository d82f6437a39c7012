#include "server/sources/mlflow/registry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>

#include "server/base/hex.h"
#include "server/base/text.h"
#include "server/monitor/log.h"

#define EXPERIMENT "onnxfuse"
#define TAG_HANDLED "onnxfuse.handled"

enum status mlflow_id_of(const json_t *version, struct mlflow_id *id, struct error *err)
{
    char *facts;
    int length = asprintf(&facts, "%" PRId64 " %s %s", mlflow_number(version, "creation_timestamp"),
                          mlflow_text(version, "version"), mlflow_text(version, "name"));
    if (length < 0)
        return error_no_memory(err);
    unsigned char digest[32];
    int failure = gnutls_hash_fast(GNUTLS_DIG_SHA256, facts, (size_t)length, digest);
    free(facts);
    if (failure)
        return error_no_memory(err);
    hex_spell(digest, sizeof id->text / 2, id->text);
    return STATUS_OK;
}

/* Takes the reply. */
static enum status unwrap(json_t *reply, const char *key, json_t **inner, struct error *err)
{
    *inner = json_incref(json_object_get(reply, key));
    json_decref(reply);
    return *inner ? STATUS_OK : error_set(err, STATUS_UPSTREAM, "MLflow's answer has no %s", key);
}

enum status mlflow_get_version(struct mlflow *mlflow, const char *name, const char *number,
                               json_t **version, struct error *err)
{
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/model-versions/get?name=%q&version=%q",
                              name, number);
    json_t *reply = NULL;
    enum status status = mlflow_get(mlflow, url, &reply, err);
    return status ? status : unwrap(reply, "model_version", version, err);
}

static enum status set_tag(struct mlflow *mlflow, const json_t *version, const char *key,
                           const char *value, struct error *err)
{
    json_t *body =
        json_pack("{ss ss ss so}", "name", mlflow_text(version, "name"), "version",
                  mlflow_text(version, "version"), "key", key, "value", text_to_json(value));
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/model-versions/set-tag");
    return mlflow_send(mlflow, "POST", url, body, NULL, err);
}

enum status mlflow_mark_handled(struct mlflow *mlflow, const json_t *version, const char *outcome,
                                const char *detail, struct error *err)
{
    char sentence[sizeof err->message + 32];
    snprintf(sentence, sizeof sentence, "%s: %s", outcome, detail);
    struct mlflow_id id;
    if (mlflow_id_of(version, &id, err) ||
        set_tag(mlflow, version, "onnxfuse.outcome", sentence, err) ||
        set_tag(mlflow, version, TAG_HANDLED, id.text, err))
        return err->status;
    return STATUS_OK;
}

/* The tag holds the version's id, since a copy of a version gets its tags too. */
bool mlflow_is_handled(const json_t *version)
{
    struct mlflow_id id;
    struct error err;
    return !mlflow_id_of(version, &id, &err) &&
           strcmp(mlflow_tag(version, TAG_HANDLED), id.text) == 0;
}

/* The source of a copy is models:/NAME/NUMBER, and that of ours is models:/ID. */
bool mlflow_is_published(const json_t *version)
{
    const char *model_id = mlflow_after(mlflow_text(version, "source"), "models:/");
    return *mlflow_tag(version, MLFLOW_TAG_SOURCE_ID) && model_id && !strchr(model_id, '/');
}

/* One that somebody has given an alias is in use, and stays. A search does not show aliases. */
static enum status remove_duplicate(struct mlflow *mlflow, const char *name, const char *number,
                                    struct error *err)
{
    json_t *version = NULL;
    enum status status = mlflow_get_version(mlflow, name, number, &version, err);
    if (!status && !json_array_size(json_object_get(version, "aliases"))) {
        char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/model-versions/delete");
        json_t *body = json_pack("{ss ss}", "name", name, "version", number);
        status = mlflow_send(mlflow, "DELETE", url, body, NULL, err);
        if (!status)
            log_event(LOG_LEVEL_INFO, "mlflow_duplicate_removed",
                      json_pack("{ss ss}", "model", name, "version", number));
    }
    json_decref(version);
    return status && !mlflow_was_missing(mlflow) ? status : STATUS_OK;
}

static bool is_published_as(const json_t *version, const char *name)
{
    return mlflow_is_published(version) && strcmp(mlflow_text(version, "name"), name) == 0;
}

enum status mlflow_keep_first(struct mlflow *mlflow, const char *name, const char *source_id,
                              json_t **first, struct error *err)
{
    /* The name stays out of the filter, whose syntax cannot quote every name. */
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/model-versions/search?filter=%q%q%q",
                              "tags.`" MLFLOW_TAG_SOURCE_ID "` = '", source_id, "'");
    json_t *reply = NULL;
    enum status status = mlflow_get(mlflow, url, &reply, err);
    const json_t *versions = json_object_get(reply, "model_versions");
    json_t *kept = NULL;
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *each = json_array_get(versions, i);
        if (is_published_as(each, name) &&
            (!kept || mlflow_number(each, "version") < mlflow_number(kept, "version")))
            kept = each;
    }
    for (size_t i = 0; !status && i < json_array_size(versions); i++) {
        const json_t *each = json_array_get(versions, i);
        /* Each attempt uploads files of its own, so one with the same files is somebody's copy. */
        if (is_published_as(each, name) &&
            strcmp(mlflow_text(each, "source"), mlflow_text(kept, "source")) != 0)
            status = remove_duplicate(mlflow, name, mlflow_text(each, "version"), err);
    }
    *first = status ? NULL : json_incref(kept);
    json_decref(reply);
    return status;
}

static enum status find_experiment(struct mlflow *mlflow, json_t **experiment, struct error *err)
{
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/experiments/get-by-name?experiment_name=%q",
                              EXPERIMENT);
    json_t *reply = NULL;
    enum status status = mlflow_get(mlflow, url, &reply, err);
    return status ? status : unwrap(reply, "experiment", experiment, err);
}

enum status mlflow_get_experiment(struct mlflow *mlflow, json_t **experiment, struct error *err)
{
    enum status status = find_experiment(mlflow, experiment, err);
    if (!status || !mlflow_was_missing(mlflow))
        return status;
    char *url = mlflow_format(mlflow, "%b" MLFLOW_API "/experiments/create");
    status = mlflow_send(mlflow, "POST", url, json_pack("{ss}", "name", EXPERIMENT), NULL, err);
    return status && !mlflow_was_taken(mlflow) ? status : find_experiment(mlflow, experiment, err);
}
