/* What a new version says of itself in the registry. */
#include "server/base/json_build.h"
#include "server/base/release.h"
#include "server/report/report.h"
#include "server/report/verdict.h"
#include "server/sources/mlflow/job.h"

static json_t *with_tag(json_t *tags, const char *key, const char *value)
{
    return with_item(tags, json_pack("{ss ss}", "key", key, "value", value));
}

json_t *mlflow_tags_of(const struct origin_run *run)
{
    const struct mlflow_job *job = run->state;
    enum verdict verdict = verdict_of(run->job->verification);
    json_t *tags = with_tag(json_array(), MLFLOW_TAG_SOURCE_ID, job->id.text);
    tags = with_tag(tags, "onnxfuse.source_model", origin_text(run, "model"));
    tags = with_tag(tags, "onnxfuse.source_version", origin_text(run, "version"));
    tags = with_tag(tags, "onnxfuse.verdict",
                    verdict_name(verdict == VERDICT_COUNT ? VERDICT_NOT_VERIFIED : verdict));
    tags = with_tag(tags, "onnxfuse.runtime",
                    release_name(result_report(run->job->result)->runtime).text);
    tags = with_tag(tags, "onnxfuse.rule", origin_text(run, "rule"));
    tags = with_tag(tags, "onnxfuse.job", run->record->id);
    tags = with_tag(tags, "onnxfuse.version", ONNXFUSE_VERSION);
    if (run->job->options.samples)
        tags =
            with_tag(tags, "onnxfuse.samples", job->samples_path ? job->samples_path : "generated");
    json_t *counters = report_counters_to_json(result_report(run->job->result));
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
