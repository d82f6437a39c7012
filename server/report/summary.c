#include "server/report/summary.h"

#include <string.h>

#include "server/report/tuning.h"

/* Several models have no one speed-up. A search's is from the samples, so it goes first. */
static json_t *speedup_of(json_t *report)
{
    json_t *models = json_object_get(report, "models");
    if (json_object_size(models) > 1)
        return NULL;
    if (models)
        report = json_object_iter_value(json_object_iter(models));
    json_t *tuned = json_object_get(tuning_chosen(json_object_get(report, "tuning")), "speedup");
    json_t *timing = json_object_get(json_object_get(report, "verification"), "timing");
    json_t *speedup = json_is_number(tuned) ? tuned : json_object_get(timing, "speedup");
    return json_is_number(speedup) ? speedup : NULL; /* summary_length ends at the first brace. */
}

json_t *summary_prepend(json_t *report)
{
    json_t *verdict = json_object_get(json_object_get(report, "verification"), "verdict");
    json_t *speedup = speedup_of(report);
    if (!verdict && !speedup)
        return report;
    json_t *led = json_pack("{s{sO? sO?}}", SUMMARY_KEY, "verdict", verdict, "speedup", speedup);
    if (json_object_update_new(led, report) == 0)
        return led;
    json_decref(led);
    return NULL;
}

size_t summary_length(const char *head)
{
    static const char start[] = "{\"" SUMMARY_KEY "\":{";
    const char *end = strncmp(head, start, strlen(start)) == 0 ? strchr(head, '}') : NULL;
    return end ? (size_t)(end - head) : 0;
}
