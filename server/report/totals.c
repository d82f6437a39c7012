#include "server/report/totals.h"

#include "optimizer/base/bounds.h"
#include "server/base/json_build.h"
#include "server/base/json_read.h"
#include "server/report/report.h"
#include "server/report/verdict.h"

void totals_init(struct report *totals, const struct options *options)
{
    *totals = (struct report){.options = *options, .exact = true, .runtime = OLDEST_RELEASE};
    totals->options.passes = 0;
    totals->options.assumptions = 0;
}

static void add_census(struct census *totals, const struct census *census)
{
    totals->nodes += census->nodes;
    totals->size_bytes += census->size_bytes;
    if (census->opset > totals->opset)
        totals->opset = census->opset;
}

void totals_add(struct report *totals, const struct report *report)
{
    totals->options.passes |= report->options.passes;
    totals->options.assumptions |= report->options.assumptions;
    totals->exact &= report->exact;
    totals->runtime = (unsigned)larger(totals->runtime, report->runtime);
    for (size_t i = 0; i < pass_count(); i++)
        totals->counters[i] += report->counters[i];
    add_census(&totals->before, &report->before);
    add_census(&totals->after, &report->after);
    totals->read_ms += report->read_ms;
    totals->passes_ms += report->passes_ms;
    totals->plan_ms += report->plan_ms;
}

static json_t *sum_ops(json_t *reports, const char *side)
{
    json_t *sums = json_object();
    const char *path, *op;
    json_t *report, *count;
    json_object_foreach (reports, path, report) {
        json_t *ops = json_object_get(json_object_get(report, "ops"), side);
        json_object_foreach (ops, op, count) {
            json_int_t earlier = json_integer_value(json_object_get(sums, op));
            sums = with_member(sums, op, json_integer(earlier + json_integer_value(count)));
        }
    }
    return sums;
}

static json_t *of_model(const json_t *item, const char *path)
{
    return with_member(json_deep_copy(item), "model", json_string(path));
}

static json_t *join_lists(json_t *reports, const char *key)
{
    json_t *joined = json_array();
    const char *path;
    json_t *report;
    json_object_foreach (reports, path, report) {
        const json_t *items = json_object_get(report, key);
        for (size_t i = 0; i < json_array_size(items); i++)
            joined = with_item(joined, of_model(json_array_get(items, i), path));
    }
    return joined;
}

static bool is_worse(const json_t *one, const json_t *other)
{
    static const int ranks[] = {[VERDICT_COUNT] = 0,
                                [VERDICT_VERIFIED] = 1,
                                [VERDICT_NOT_VERIFIED] = 2,
                                [VERDICT_MISMATCH] = 3};
    if (verdict_of(one) != verdict_of(other))
        return ranks[verdict_of(one)] > ranks[verdict_of(other)];
    return number_in(json_object_get(one, "drift"), "relative") >
           number_in(json_object_get(other, "drift"), "relative");
}

const char *totals_least_verified(json_t *reports)
{
    const char *path, *worst_path = NULL;
    json_t *report, *worst = NULL;
    json_object_foreach (reports, path, report) {
        json_t *verification = json_object_get(report, "verification");
        if (is_worse(verification, worst)) {
            worst = verification;
            worst_path = path;
        }
    }
    return worst_path;
}

json_t *totals_to_json(const struct report *totals, json_t *reports)
{
    json_t *json = report_to_json(totals);
    json = with_member(json, "declined", join_lists(reports, "declined"));
    json = with_member(json, "ops",
                       json_pack("{so so}", "before", sum_ops(reports, "before"), "after",
                                 sum_ops(reports, "after")));
    json = with_member(json, "notes", join_lists(reports, "notes"));
    if (!json_array_size(json_object_get(json, "notes")))
        json_object_del(json, "notes");
    const char *worst = totals_least_verified(reports);
    if (worst)
        json = with_member(
            json, "verification",
            of_model(json_object_get(json_object_get(reports, worst), "verification"), worst));
    return with_member(json, "models", json_incref(reports));
}
