#include "server/sources/mlflow/scan.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/sources/mlflow/job.h"

#define PAGE_SIZE "500"
#define PERIOD_AFTER_FAILURE_S 30

struct scan {
    struct mlflow mlflow;
    struct store *store;
};

/* One walk through the registry, from the newest version back. */
struct sweep {
    struct scan *scan;
    int64_t since_ms;
    bool has_reached_end;
    json_t *results; /* Its keys tell our versions apart by model and source. */
    json_t *open;    /* The versions that have a rule and are not tagged as handled. */
    json_int_t seen;
};

/*
 * Versions from before our experiment are left alone: their results would become the latest
 * versions of models that nobody has touched. Its time is MLflow's, and the same for all replicas.
 */
static enum status find_start(struct sweep *sweep, struct error *err)
{
    json_t *experiment = NULL;
    if (mlflow_get_experiment(&sweep->scan->mlflow, &experiment, err))
        return err->status;
    const char *given = mlflow_tag(experiment, "onnxfuse.scan_since_ms");
    char *end;
    int64_t given_ms = strtoll(given, &end, 10);
    sweep->since_ms = *given ? given_ms : mlflow_number(experiment, "creation_time");
    enum status status = STATUS_OK;
    if (*end)
        status = error_set(err, STATUS_UPSTREAM,
                           "the tag onnxfuse.scan_since_ms is %s, not a whole number", given);
    json_decref(experiment);
    return status;
}

static void log_failure(const struct scan *scan, const struct error *err)
{
    if (!atomic_load(scan->mlflow.cancel))
        log_event(LOG_LEVEL_ERROR, "mlflow_scan_failed",
                  json_pack("{ss so}", "code", status_code(err->status), "detail",
                            text_to_json(err->message)));
}

/* What MLflow refuses for one version must not keep the scan from the others. */
static enum status tolerate_refusal(const struct scan *scan, enum status status,
                                    const struct error *err)
{
    if (status != STATUS_UPSTREAM)
        return status;
    log_failure(scan, err);
    return STATUS_OK;
}

/* A killed worker's request can arrive after its successor has published and looked. */
static enum status check_result(struct sweep *sweep, const json_t *version, struct error *err)
{
    struct mlflow *mlflow = &sweep->scan->mlflow;
    const char *name = mlflow_text(version, "name");
    const char *source_id = mlflow_tag(version, MLFLOW_TAG_SOURCE_ID);
    char *key = mlflow_format(mlflow, "%q %s", source_id, name);
    json_t *first = NULL;
    enum status status = STATUS_OK;
    if (key && json_object_get(sweep->results, key))
        status = mlflow_keep_first(mlflow, name, source_id, &first, err);
    else if (json_object_set_new(sweep->results, key, json_true()))
        status = error_no_memory(err);
    json_decref(first);
    free(key);
    return tolerate_refusal(sweep->scan, status, err);
}

static enum status sort_version(struct sweep *sweep, json_t *version, struct error *err)
{
    if (mlflow_number(version, "creation_timestamp") < sweep->since_ms) {
        sweep->has_reached_end = true;
        return STATUS_OK;
    }
    sweep->seen++;
    if (mlflow_is_published(version))
        return check_result(sweep, version, err);
    if (*mlflow_tag(version, MLFLOW_TAG_SOURCE_ID) || mlflow_is_handled(version) ||
        !hook_rules_find(sweep->scan->mlflow.config, source_mlflow.name,
                         mlflow_text(version, "name")))
        return STATUS_OK;
    return json_array_append(sweep->open, version) ? error_no_memory(err) : STATUS_OK;
}

static enum status walk(struct sweep *sweep, struct error *err)
{
    struct mlflow *mlflow = &sweep->scan->mlflow;
    json_t *page = NULL;
    enum status status = STATUS_OK;
    while (!status && !sweep->has_reached_end) {
        const char *token = mlflow_text(page, "next_page_token");
        char *url = mlflow_format(
            mlflow, "%b" MLFLOW_API "/model-versions/search?max_results=%s&order_by=%q%s%q",
            PAGE_SIZE, "creation_timestamp DESC", *token ? "&page_token=" : "", token);
        json_decref(page);
        page = NULL;
        status = mlflow_get(mlflow, url, &page, err);
        const json_t *versions = json_object_get(page, "model_versions");
        sweep->has_reached_end = !*mlflow_text(page, "next_page_token");
        for (size_t i = 0; !status && i < json_array_size(versions); i++)
            status = sort_version(sweep, json_array_get(versions, i), err);
    }
    json_decref(page);
    return status;
}

/* A job that was cancelled, or could not reach MLflow at its end, has left no tag of its own. */
static enum status mark_ended(struct mlflow *mlflow, const json_t *version,
                              const struct record *record, struct error *err)
{
    const char *detail = mlflow_text(record->error, "detail");
    return mlflow_mark_handled(mlflow, version, state_name(record->state),
                               *detail ? detail : record->id, err);
}

static enum status pick_up(struct scan *scan, const json_t *version, struct error *err)
{
    const struct config *config = scan->mlflow.config;
    struct mlflow_sighting sighting = {.name = mlflow_text(version, "name"),
                                       .number = mlflow_text(version, "version"),
                                       .time_ms = mlflow_number(version, "creation_timestamp")};
    sighting.rule = hook_rules_find(config, source_mlflow.name, sighting.name);
    struct record record;
    enum status status = mlflow_enqueue(config, scan->store, &sighting, &record, err);
    /* An outage says nothing of the version. Without its job, the next scan gives it another. */
    bool met_outage =
        strcmp(mlflow_text(record.error, "code"), status_code(STATUS_UNREACHABLE)) == 0;
    if (!status && record_has_ended(&record) && met_outage)
        status = scan->store->ops->remove(scan->store, record.id, err);
    else if (!status && record_has_ended(&record) && record.state != STATE_SUCCEEDED)
        status = mark_ended(&scan->mlflow, version, &record, err);
    record_fini(&record);
    return tolerate_refusal(scan, status, err);
}

static enum status scan_once(struct scan *scan, struct error *err)
{
    struct sweep sweep = {.scan = scan, .results = json_object(), .open = json_array()};
    enum status status = find_start(&sweep, err);
    if (!status)
        status = walk(&sweep, err);
    size_t open = json_array_size(sweep.open);
    /* Oldest first, so that results tend to come in the order of their sources. */
    for (size_t i = open; !status && i > 0 && !atomic_load(scan->mlflow.cancel); i--)
        status = pick_up(scan, json_array_get(sweep.open, i - 1), err);
    if (!status)
        log_event(LOG_LEVEL_DEBUG, "mlflow_scanned",
                  json_pack("{sI sI}", "versions", sweep.seen, "open", (json_int_t)open));
    json_decref(sweep.results);
    json_decref(sweep.open);
    return status;
}

static int64_t run(const struct config *config, struct store *store, const atomic_bool *is_stopping)
{
    struct scan scan = {.mlflow = {.config = config, .cancel = is_stopping}, .store = store};
    uint64_t pause_s = config->mlflow_scan_s;
    struct error err;
    if (scan_once(&scan, &err)) {
        log_failure(&scan, &err);
        pause_s = pause_s < PERIOD_AFTER_FAILURE_S ? pause_s : PERIOD_AFTER_FAILURE_S;
    }
    return (int64_t)pause_s * 1000;
}

static bool is_on(const struct config *config)
{
    return config->mlflow_webhook_secret && config->mlflow_scan_s;
}

const struct chore mlflow_scan = {.is_on = is_on, .run = run};
