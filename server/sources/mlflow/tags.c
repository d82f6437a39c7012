/* What a new version says of itself in the registry. */
#include "server/base/json_build.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/report/report.h"
#include "server/report/tuning.h"
#include "server/report/verdict.h"
#include "server/sources/mlflow/job.h"

static json_t *with_tag(json_t *tags, const char *key, const char *value)
{
    return with_item(tags, json_pack("{ss ss}", "key", key, "value", value));
}

/* Adds nothing for a figure that the search had no time to measure. */
static json_t *with_fact(json_t *tags, const char *key, const json_t *fact)
{
    char number[32];
    snprintf(number, sizeof number, "%g", json_number_value(fact));
    const char *text = json_is_number(fact) ? number : json_string_value(fact);
    return text ? with_tag(tags, key, text) : tags;
}

/* MLflow allows a tag 100,000 characters, so any plan fits. */
static json_t *with_tuning(json_t *tags, const json_t *tuning)
{
    const json_t *chosen = tuning_chosen(tuning);
    tags = with_fact(tags, "onnxfuse.speedup", json_object_get(chosen, "speedup"));
    tags = with_fact(tags, "onnxfuse.spread", json_object_get(chosen, "spread"));
    tags = with_fact(tags, "onnxfuse.drift", json_object_get(chosen, "drift"));
    tags = with_fact(tags, "onnxfuse.plan", json_object_get(chosen, "plan"));
    tags = with_fact(tags, "onnxfuse.measure", json_object_get(tuning, "measure"));
    tags = with_fact(tags, "onnxfuse.max_drift", json_object_get(tuning, "max_drift"));
    tags = with_fact(tags, "onnxfuse.processor", mlflow_member(tuning, "timing.processor"));
    return with_fact(tags, "onnxfuse.threads", mlflow_member(tuning, "timing.threads"));
}

/* Ours tell of the source's own job, and would be wrong on the result. */
static json_t *inherited_tags(const json_t *source)
{
    const json_t *given = json_object_get(source, "tags");
    json_t *tags = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *tag = json_array_get(given, i);
        if (!mlflow_after(mlflow_text(tag, "key"), "onnxfuse."))
            tags = with_tag(tags, mlflow_text(tag, "key"), mlflow_text(tag, "value"));
    }
    return tags;
}

json_t *mlflow_tags_of(const struct origin_run *run)
{
    const struct mlflow_job *job = run->state;
    enum verdict verdict = verdict_of(run->job->verification);
    json_t *tags = with_tag(inherited_tags(job->version), MLFLOW_TAG_SOURCE_ID, job->id.text);
    tags = with_tag(tags, "onnxfuse.source_model", origin_text(run, "model"));
    tags = with_tag(tags, "onnxfuse.source_version", origin_text(run, "version"));
    tags = with_tag(tags, "onnxfuse.verdict",
                    verdict_name(verdict == VERDICT_COUNT ? VERDICT_NOT_VERIFIED : verdict));
    if (verdict == VERDICT_VERIFIED)
        tags = with_item(tags, json_pack("{ss so}", "key", "onnxfuse.verified_on", "value",
                                         text_to_json(job->verified_on)));
    tags = with_tag(tags, "onnxfuse.runtime",
                    release_name(result_report(run->job->result)->runtime).text);
    tags = with_tag(tags, "onnxfuse.rule", origin_text(run, "rule"));
    tags = with_tag(tags, "onnxfuse.job", run->record->id);
    tags = with_tag(tags, "onnxfuse.version", ONNXFUSE_VERSION);
    if (run->job->options.samples || run->job->tuning)
        tags =
            with_tag(tags, "onnxfuse.samples", job->samples_path ? job->samples_path : "generated");
    tags = with_tuning(tags, run->job->tuning);
    json_t *counters = report_counters_to_json(result_report(run->job->result));
    if (!counters) {
        json_decref(tags);
        return NULL;
    }
    for (void *at = json_object_iter(counters); at; at = json_object_iter_next(counters, at)) {
        char key[96];
        char value[24];
        json_int_t count = json_integer_value(json_object_iter_value(at));
        snprintf(key, sizeof key, "onnxfuse.count.%s", json_object_iter_key(at));
        snprintf(value, sizeof value, "%" JSON_INTEGER_FORMAT, count);
        if (count)
            tags = with_tag(tags, key, value);
    }
    json_decref(counters);
    return tags;
}
