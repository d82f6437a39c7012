#include "server/report/report.h"

#include <math.h>

#include "server/base/json_build.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/options/stored.h"
#include "server/report/inspection.h"
#include "server/report/require.h"

json_t *report_counters_to_json(const struct report *report)
{
    json_t *counters = json_object();
    for (size_t i = 0; i < pass_count(); i++) {
        if (report->options.passes & PASS_BIT(i))
            counters = with_member(counters, pass_at(i)->name,
                                   json_integer((json_int_t)report->counters[i]));
    }
    return counters;
}

static json_t *decline_to_json(const struct decline *decline)
{
    return json_pack("{ss so ss so}", "pass", pass_at(decline->pass)->name, "node",
                     text_to_json(decline->node), "code", why_code(decline->code), "message",
                     text_to_json(decline->message));
}

static json_t *declines_to_json(const struct report *report, uint64_t passes)
{
    json_t *declines = json_array();
    for (size_t i = 0; i < report->decline_count; i++) {
        if (passes & PASS_BIT(report->declines[i].pass))
            declines = with_item(declines, decline_to_json(&report->declines[i]));
    }
    return declines;
}

json_t *report_shortfalls_to_json(const struct report *report)
{
    json_t *unmet = json_array();
    for (size_t i = 0; i < pass_count(); i++) {
        enum shortfall shortfall = require_shortfall(report, i);
        const char *cause = shortfall == SHORTFALL_DECLINED ? "declined" : "no_operator";
        if (shortfall != SHORTFALL_NONE)
            unmet =
                with_item(unmet, json_pack("{ss ss}", "pass", pass_at(i)->name, "cause", cause));
    }
    return json_pack("{so so}", "unmet", unmet, "declined",
                     declines_to_json(report, report->options.required));
}

json_t *report_ops_to_json(const struct census *census)
{
    json_t *ops = json_object();
    for (size_t i = 0; i < census->op_kinds; i++) {
        json_t *name = text_to_json(census->ops[i].name);
        const char *key = json_string_value(name);
        /* Names that differ only in invalid bytes share a key. */
        json_int_t earlier = json_integer_value(json_object_get(ops, key));
        ops = with_member(ops, key, json_integer(earlier + (json_int_t)census->ops[i].count));
        json_decref(name);
    }
    return ops;
}

static json_t *change_to_json(uint64_t before, uint64_t after)
{
    return json_pack("{sI sI}", "before", (json_int_t)before, "after", (json_int_t)after);
}

static double to_microsecond(double time_ms)
{
    return round(time_ms * 1000) / 1000;
}

static json_t *timings_to_json(const struct report *report)
{
    return json_pack("{sf sf sf}", "read", to_microsecond(report->read_ms), "passes",
                     to_microsecond(report->passes_ms), "plan", to_microsecond(report->plan_ms));
}

static json_t *notes_to_json(const struct report *report)
{
    json_t *notes = json_array();
    for (size_t i = 0; i < report->notes.count; i++) {
        const struct option_note *note = &report->notes.items[i];
        notes = with_item(notes, json_pack("{ss so}", "option", note->option, "message",
                                           text_to_json(note->message)));
    }
    return notes;
}

static json_t *interface_to_json(const struct interface_report *interface)
{
    return json_pack("{so so sI}", "inputs",
                     ports_to_json(interface->inputs.items, interface->inputs.count), "outputs",
                     ports_to_json(interface->outputs.items, interface->outputs.count), "left_out",
                     (json_int_t)interface->left_out);
}

json_t *report_to_json(const struct report *report)
{
    const struct census *before = &report->before;
    const struct census *after = &report->after;
    json_t *json = json_object();
    json = with_member(json, "target", json_string(target_name(report->options.target)));
    json = with_member(json, "runtime", json_string(release_name(report->runtime).text));
    json = with_member(json, "passes", passes_to_json(report->options.passes));
    json = with_member(json, "assume", assumptions_to_json(report->options.assumptions));
    json = with_interface_options(json, &report->options);
    if (report->notes.count)
        json = with_member(json, "notes", notes_to_json(report));
    json = with_member(json, "exact", json_boolean(report->exact));
    json = with_member(json, "counters", report_counters_to_json(report));
    json = with_member(json, "declined", declines_to_json(report, UINT64_MAX));
    json = with_member(json, "opset",
                       json_pack("{sI sI}", "before", (json_int_t)before->opset, "after",
                                 (json_int_t)after->opset));
    json = with_member(json, "nodes", change_to_json(before->nodes, after->nodes));
    json = with_member(json, "ops",
                       json_pack("{so so}", "before", report_ops_to_json(before), "after",
                                 report_ops_to_json(after)));
    json = with_member(json, "bytes", change_to_json(before->size_bytes, after->size_bytes));
    if (after->interface.outputs.count) /* The totals of a folder have none. */
        json = with_member(json, "interface", interface_to_json(&after->interface));
    return with_member(json, "timings_ms", timings_to_json(report));
}
