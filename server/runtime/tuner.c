#include "server/runtime/tuner.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/json_read.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/options/stored.h"
#include "server/options/types.h"
#include "server/report/report.h"
#include "server/report/require.h"
#include "server/runtime/failure.h"

#define SAMPLES_FILE "samples.npz"
#define FAILED "cannot search within \"max_drift\""

/* Each costs a new process, which runs the original again. */
#define ENDINGS_MAX 32

/* The clock starts with the first order, so that there always is a best candidate so far. */
#define START_S 120

enum status tuner_begin(struct tuner *tuner, struct error *err)
{
    const struct config *config = tuner->verifier->config;
    if (verifier_open(tuner->verifier, &tuner->watch, &tuner->workspace, err))
        return err->status;
    tuner->process = (struct process){.watch = &tuner->watch,
                                      .deadline_s = monotonic_s() + START_S,
                                      .memory_bytes = config->tune_memory_bytes};
    if ((tuner->samples_fd >= 0 &&
         workspace_link(&tuner->workspace, SAMPLES_FILE, tuner->samples_fd, err)) ||
        workspace_place_original(&tuner->workspace, tuner->model_fd, tuner->data, &tuner->original,
                                 err)) {
        tuner_end(tuner);
        return err->status;
    }
    return STATUS_OK;
}

void tuner_end(struct tuner *tuner)
{
    process_stop(&tuner->process);
    verifier_close(&tuner->workspace);
}

static json_t *site_to_json(const struct site_report *site)
{
    json_t *values = json_array();
    for (size_t i = 0; i < site->value_count; i++)
        values = with_item(values, text_to_json(site->values[i]));
    return json_pack("{ss sI sI sI ss# ss sb so sI}", "kind", site->kind, "inputs",
                     (json_int_t)site->inputs, "outputs", (json_int_t)site->outputs, "input",
                     (json_int_t)site->input, "precision", &site->precision, 1, "choices",
                     site->choices, "suffers_most", site->suffers_most, "values", values, "source",
                     (json_int_t)site->source);
}

json_t *tuner_describe(const struct result *result, const struct placed_model *placed)
{
    const struct report *report = result_report(result);
    json_t *sites = json_array();
    for (size_t i = 0; i < report->site_count; i++)
        sites = with_item(sites, site_to_json(&report->sites[i]));
    struct error unmet;
    return json_pack("{so sI ss sb so so so}", "path",
                     placed ? text_to_json(placed->path.text) : json_null(), "size_bytes",
                     (json_int_t)report->after.size_bytes, "runtime",
                     release_name(report->runtime).text, "is_exact", report->exact, "ops",
                     report_ops_to_json(&report->after), "sites", sites, "unmet",
                     require_check(report, &unmet) ? text_to_json(unmet.message) : json_null());
}

static json_t *passes_request(const struct options *options)
{
    uint64_t lossy = 0;
    uint64_t tuned = 0;
    for (size_t i = 0; i < pass_count(); i++) {
        const struct pass_info *pass = pass_at(i);
        lossy |= pass->lossy ? PASS_BIT(i) : 0;
        tuned |= pass->is_tuned && pass->usable_on & TARGET_BIT(options->target) ? PASS_BIT(i) : 0;
    }
    uint64_t defaults = pass_defaults(options->target);
    uint64_t quantizing = quantizing_passes(options->target);
    /* A default pass that the list leaves out is as unwanted as one that it subtracts. */
    tuned &= (options->passes | ~(defaults | options->barred)) & ~options->required;
    return json_pack("{so so so so so so so}", "every", passes_to_json(UINT64_MAX), "defaults",
                     passes_to_json(defaults), "exact", passes_to_json(options->passes & ~lossy),
                     "lossy", passes_to_json(options->passes & lossy & ~quantizing), "tuned",
                     passes_to_json(tuned), "quantizing",
                     passes_to_json(quantizing & ~options->barred), "required",
                     passes_to_json(options->required));
}

static json_t *ending_to_json(const struct error *ending)
{
    return ending ? json_pack("{so sb}", "words", text_to_json(ending->message), "is_limit",
                              ending->status == STATUS_LIMIT)
                  : json_null();
}

/* `ending` is that of the last process, or NULL. */
static json_t *tune_request(const struct tuner *tuner, const struct error *ending)
{
    const struct options *options = tuner->options;
    struct path samples = workspace_path(&tuner->workspace, SAMPLES_FILE);
    json_t *setup =
        json_pack("{so so so ss so}", "original", text_to_json(tuner->original.path.text), "inputs",
                  tuner->samples_fd >= 0 ? text_to_json(samples.text) : json_null(), "folder",
                  text_to_json(tuner->workspace.path.text), "target", target_name(options->target),
                  "assume", assumptions_to_json(options->assumptions));
    return json_pack("{ss so so sf so sb sI so}", "do", "tune", "setup",
                     with_interface_options(setup, options), "passes", passes_request(options),
                     "max_drift", options->max_drift.value, "measure",
                     option_to_json(option_at(option_index("drift")), options), "calibrates",
                     options->samples != SAMPLES_NONE, "memory_bytes",
                     (json_int_t)tuner->process.memory_bytes, "ending", ending_to_json(ending));
}

static enum status explain_ending(const struct tuner *tuner, struct error *err)
{
    const struct ending *ending = &tuner->process.ending;
    if (ending->kind == ENDING_MEMORY)
        return error_set(err, STATUS_LIMIT,
                         "needed more than %" PRIu64 " bytes, the limit tune_memory_bytes",
                         tuner->process.memory_bytes);
    if (ending->kind == ENDING_SIGNAL)
        return error_set(err, STATUS_CANNOT_CONVERT, "crashed ONNX Runtime (signal %d, %s)",
                         ending->number, strsignal(ending->number));
    return error_set(err, STATUS_INTERNAL, "ended the verifier with status %d%s%s", ending->number,
                     *ending->last_words ? ": " : "", ending->last_words);
}

/* `ended` is the status for a failure that the last process's ending has caused. */
static enum status check_order(const json_t *order, enum status ended, struct error *err)
{
    if (ended && strcmp(text_in(order, "failure"), "ending") == 0)
        return error_set(err, ended, FAILED ". %.450s", text_in(order, "reason"));
    return failure_check(order, "order", FAILED, err);
}

static enum status start(struct tuner *tuner, const struct error *ending, json_t **order,
                         struct error *err)
{
    if (verifier_start(tuner->verifier, &tuner->workspace, &tuner->process, err))
        return err->status;
    return process_ask(&tuner->process, tune_request(tuner, ending), order, err);
}

enum status tuner_ask(struct tuner *tuner, json_t *reply, json_t **order, struct error *err)
{
    *order = NULL;
    json_t *request = json_pack("{ss so}", "do", "resume", "reply", reply);
    enum status status;
    if (tuner->process.pid) {
        status = process_ask(&tuner->process, request, order, err);
    } else {
        json_decref(request);
        status = start(tuner, NULL, order, err);
        tuner->process.deadline_s = monotonic_s() + (double)tuner->verifier->config->tune_timeout_s;
    }
    struct error ended = {0};
    while (!status && !*order && tuner->process.ending.kind != ENDING_TIME) {
        bool is_stuck = ended.status; /* A new process ends before it has asked for anything. */
        explain_ending(tuner, &ended);
        if (is_stuck || ++tuner->endings > ENDINGS_MAX)
            return error_set(err, ended.status, FAILED ": the search %.400s", ended.message);
        status = start(tuner, &ended, order, err);
    }
    if (!status && *order && check_order(*order, ended.status, err)) {
        json_decref(*order);
        *order = NULL;
        return err->status;
    }
    return status;
}
