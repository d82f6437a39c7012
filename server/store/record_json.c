#include "server/store/record_json.h"

#include <time.h>

#include "server/base/media.h"
#include "server/base/text.h"

static json_t *time_to_json(int64_t time_ms)
{
    time_t seconds = time_ms / 1000;
    struct tm parts;
    char text[32];
    if (!time_ms || !gmtime_r(&seconds, &parts) ||
        !strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts))
        return json_null();
    return json_sprintf("%s.%03dZ", text, (int)(time_ms % 1000));
}

const char *record_media_type(const struct record *record)
{
    return record->result_is_tar ? MEDIA_TAR : MEDIA_MODEL;
}

static json_t *result_to_json(const struct record *record)
{
    if (!record->result_bytes)
        return json_null();
    return json_pack("{ss sI}", "media_type", record_media_type(record), "bytes",
                     (json_int_t)record->result_bytes);
}

static json_t *origin_to_json(const struct record *record)
{
    json_t *shown = record->origin ? json_deep_copy(record->origin) : json_null();
    json_object_del(shown, "private");
    return shown;
}

json_t *record_to_json(const struct record *record)
{
    return json_pack("{ss so ss ss so so so so sI sI sO sO? so sO?}", "id", record->id, "name",
                     *record->name ? text_to_json(record->name) : json_null(), "state",
                     state_name(record->state), "source", record->source, "origin",
                     origin_to_json(record), "created_at", time_to_json(record->created_ms),
                     "started_at", time_to_json(record->started_ms), "finished_at",
                     time_to_json(record->finished_ms), "attempts", (json_int_t)record->attempt,
                     "crashes", (json_int_t)record->crashes, "options", record->options, "counters",
                     record->counters, "result", result_to_json(record), "error", record->error);
}
