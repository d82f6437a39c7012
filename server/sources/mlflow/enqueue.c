/*
 * One job for a version, whether an event or the scan shows it first. An event does not give the
 * version's creation time, so that cannot be in the key. Instead a job keeps the time of its
 * sighting, and a later version with the same name and number gets a key that follows from that.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/json_build.h"
#include "server/sources/mlflow/job.h"

/* MLflow waits 30 s for the answer to a delivery. */
#define ANSWER_WAIT_MS 5000

static json_t *published_name(const struct mlflow_sighting *sighting)
{
    const char *pattern = sighting->rule->publish_to ? sighting->rule->publish_to : "{name}";
    json_t *name = json_string("");
    while (name && *pattern) {
        const char *field = strstr(pattern, "{name}");
        size_t length = field ? (size_t)(field - pattern) : strlen(pattern);
        json_t *longer = json_sprintf("%s%.*s%s", json_string_value(name), (int)length, pattern,
                                      field ? sighting->name : "");
        json_decref(name);
        name = longer;
        pattern += length + (field ? strlen("{name}") : 0);
    }
    return name;
}

static json_t *origin_of(const struct mlflow_sighting *sighting)
{
    json_t *origin = json_pack("{ss ss ss ss so sb s{sI}}", "kind", source_mlflow.name, "model",
                               sighting->name, "version", sighting->number, "rule",
                               sighting->rule->name, "publish_to", published_name(sighting),
                               "publish_unverified", sighting->rule->publish_unverified, "private",
                               "time_ms", (json_int_t)sighting->time_ms);
    return with_text_if_any(origin, "samples_artifact", sighting->rule->samples_artifact);
}

/*
 * An event that is dated after the job's sighting may be a second one for its version, or the first
 * for a version that has the number again. Only the registry can tell.
 */
static bool is_for_earlier_version(const struct config *config, const struct record *record,
                                   const struct mlflow_sighting *sighting)
{
    int64_t its_ms = mlflow_number(record->origin, "private.time_ms");
    if (its_ms >= sighting->time_ms || !sighting->is_event)
        return its_ms < sighting->time_ms;
    struct mlflow mlflow = {.config = config, .limit_ms = ANSWER_WAIT_MS};
    json_t *version = NULL;
    struct error err;
    /* A job that has not started will take whichever version has the number then. */
    if (!config->mlflow_url ||
        mlflow_get_version(&mlflow, sighting->name, sighting->number, &version, &err))
        return !mlflow_was_missing(&mlflow) && record->state != STATE_QUEUED;
    int64_t created_ms = mlflow_number(version, "creation_timestamp");
    json_decref(version);
    return its_ms < created_ms;
}

enum status mlflow_enqueue(const struct config *config, struct store *store,
                           const struct mlflow_sighting *sighting, struct record *record,
                           struct error *err)
{
    char name[RECORD_NAME_BYTES];
    snprintf(name, sizeof name, "%s/%s", sighting->name, sighting->number);
    struct origin_job job = {.source = source_mlflow.name,
                             .name = name,
                             .origin = origin_of(sighting),
                             .options = sighting->rule->options};
    *record = (struct record){0};
    enum status status;
    int64_t after_ms = 0;
    bool goes_on;
    do {
        json_t *key = json_sprintf("%" PRId64 " %s %s", after_ms, sighting->number, sighting->name);
        job.key = json_string_value(key);
        struct origin_receipt receipt = {0};
        record_fini(record);
        status = key && job.origin ? origin_enqueue(config, store, &job, &receipt, err)
                                   : error_no_memory(err);
        json_decref(key);
        if (!status)
            status = store->ops->find(store, receipt.id, record, err);
        int64_t its_ms = mlflow_number(record->origin, "private.time_ms");
        goes_on = !status && its_ms > after_ms && is_for_earlier_version(config, record, sighting);
        after_ms = its_ms;
    } while (goes_on);
    json_decref(job.origin);
    if (!status && !record_exists(record))
        return error_set(err, STATUS_UNREACHABLE, "the job for %s has just expired", name);
    return status;
}
