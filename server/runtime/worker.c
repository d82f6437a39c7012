#include "server/runtime/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/options/stored.h"

#define EXACT_TOLERANCE 1e-4
#define LOSSY_TOLERANCE 1e-2
#define INPUTS_FILE "inputs.npz"

/* The process's notes; see python/onnxfuse/worker/notes.py. */
#define PROGRESS_FILE "progress"
#define STEP_FILE "step"
#define DIFFERENCE_FILE "difference"
#define STEP_SIZE_BYTES 2048

/* Each crash costs a new process, which loads the original again. */
#define CRASHES_MAX 32

enum status worker_begin(struct worker *worker, int inputs_fd, struct error *err)
{
    if (verifier_enter(worker->verifier, &worker->watch, &worker->workspace, err))
        return err->status;
    worker->process = (struct process){
        .watch = &worker->watch, .memory_bytes = worker->verifier->config->verify_memory_bytes};
    worker->has_inputs = inputs_fd >= 0;
    worker->crashed = json_array();
    enum status status = worker->crashed ? STATUS_OK : error_no_memory(err);
    if (!status && worker->has_inputs)
        status = workspace_link(&worker->workspace, INPUTS_FILE, inputs_fd, err);
    if (status)
        worker_end(worker);
    return status;
}

void worker_end(struct worker *worker)
{
    process_stop(&worker->process);
    json_decref(worker->crashed);
    verifier_leave(worker->verifier, &worker->workspace);
}

/* The relative drift allowed. docs/performance.md has the measurements. */
static double drift_tolerance(enum quantization quantization)
{
    switch (quantization) {
    case QUANTIZATION_WEIGHTS_4:
        return 0.5;
    case QUANTIZATION_ACTIVATIONS_8:
        return 0.25;
    case QUANTIZATION_WEIGHTS_8:
    case QUANTIZATION_NONE:
        break;
    }
    return 0.1;
}

double worker_tolerance(const struct worker *worker, const struct comparison *comparison)
{
    if (comparison->tolerance > 0)
        return comparison->tolerance;
    if (comparison->by_drift)
        return fmax(drift_tolerance(comparison->result.quantization), comparison->least_tolerance);
    bool has_half = worker->original.has_half || comparison->result.has_half;
    return comparison->is_exact && !has_half ? EXACT_TOLERANCE : LOSSY_TOLERANCE;
}

/* With every key of a report's `verification`, and null where only the process could tell. */
static json_t *blank_verification(const struct worker *worker, const struct comparison *comparison)
{
    return json_pack("{sn sn sf ss sn so sn ss s[] sn sn}", "verdict", "reason", "tolerance",
                     worker_tolerance(worker, comparison), "judged_by",
                     comparison->by_drift ? "drift" : "error", "drift", "runtime",
                     text_to_json(worker->verifier->runtime), "provider", "inputs",
                     worker->has_inputs ? "given" : "generated", "sets", "timing", "pass");
}

json_t *worker_verdict(const struct worker *worker, const struct comparison *comparison,
                       enum verdict verdict, const char *format, ...)
{
    char reason[640];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    json_t *verification = with_member(blank_verification(worker, comparison), "verdict",
                                       json_string(verdict_name(verdict)));
    return with_member(verification, "reason", text_to_json(reason));
}

/* What the process wrote down before it ended. False if that is nothing. */
static bool read_note(const struct worker *worker, const char *name, char *text, size_t size)
{
    int fd = openat(worker->workspace.fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool was_on_result(const struct worker *worker)
{
    char model[16];
    return read_note(worker, PROGRESS_FILE, model, sizeof model) && strcmp(model, "result") == 0;
}

/* Other signals come from outside, such as the kernel's when memory runs out, and prove nothing. */
static const char *crash_name(const struct ending *ending)
{
    static const char *const names[NSIG] = {
        [SIGSEGV] = "SIGSEGV", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE",   [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP",
    };
    return ending->kind == ENDING_SIGNAL ? names[ending->number] : NULL;
}

static bool is_crash(const struct ending *ending)
{
    return crash_name(ending) != NULL;
}

static json_t *explain_crash(const struct worker *worker, const struct comparison *comparison)
{
    bool is_result = was_on_result(worker);
    char step[STEP_SIZE_BYTES] = "";
    bool has_step = read_note(worker, STEP_FILE, step, sizeof step);
    return worker_verdict(worker, comparison, is_result ? VERDICT_MISMATCH : VERDICT_NOT_VERIFIED,
                          "The %s crashed ONNX Runtime (%s)%s%s.",
                          is_result ? "result" : "original", crash_name(&worker->process.ending),
                          has_step ? " " : "", step);
}

static json_t *explain_ending(const struct worker *worker, const struct comparison *comparison)
{
    const struct ending *ending = &worker->process.ending;
    const struct config *config = worker->verifier->config;
    if (is_crash(ending))
        return explain_crash(worker, comparison);
    switch (ending->kind) {
    case ENDING_TIME:
        return worker_verdict(worker, comparison, VERDICT_NOT_VERIFIED,
                              "The verifier ran for more than %" PRIu64
                              " s, the limit verify_timeout_s.",
                              config->verify_timeout_s);
    case ENDING_MEMORY:
        return worker_verdict(worker, comparison, VERDICT_NOT_VERIFIED,
                              "The verifier needed more than %" PRIu64
                              " bytes, the limit verify_memory_bytes.",
                              config->verify_memory_bytes);
    case ENDING_SIGNAL:
        return worker_verdict(worker, comparison, VERDICT_NOT_VERIFIED,
                              "The verifier was killed by signal %d.", ending->number);
    case ENDING_EXIT:
        break;
    }
    return worker_verdict(worker, comparison, VERDICT_NOT_VERIFIED,
                          "The verifier ended with status %d and no answer%s%s", ending->number,
                          *ending->last_words ? ": " : ".", ending->last_words);
}

/* A difference that it had seen stands, or a limit would let a wrong model through. */
static json_t *explain(const struct worker *worker, const struct comparison *comparison)
{
    json_t *ending = explain_ending(worker, comparison);
    char difference[448];
    if (!ending || !read_note(worker, DIFFERENCE_FILE, difference, sizeof difference))
        return ending;
    json_t *mismatch =
        worker_verdict(worker, comparison, VERDICT_MISMATCH, "%s A closer look was cut short. %s",
                       difference, verdict_reason(ending));
    json_decref(ending);
    return mismatch;
}

/* The requests are those of python/onnxfuse/worker/server.py. */

static json_t *load_request(const struct worker *worker, const struct comparison *comparison)
{
    struct path inputs = workspace_path(&worker->workspace, INPUTS_FILE);
    json_t *request = json_pack("{ss so so so so sO ss so}", "do", "load", "result",
                                text_to_json(comparison->result.path.text), "original",
                                text_to_json(worker->original.path.text), "inputs",
                                worker->has_inputs ? text_to_json(inputs.text) : json_null(),
                                "folder", text_to_json(worker->workspace.path.text), "crashed",
                                worker->crashed, "target", target_name(worker->options->target),
                                "assume", assumptions_to_json(worker->options->assumptions));
    request = with_member(request, "are_samples", json_boolean(worker->takes_samples));
    return with_interface_options(request, worker->options);
}

static json_t *compare_request(const struct worker *worker, const struct comparison *comparison)
{
    bool is_halved =
        comparison->result.has_half && (!worker->original.has_half || !comparison->is_exact);
    bool is_lossy = !comparison->is_exact || comparison->by_drift || is_halved;
    return json_pack("{ss so sf sb sb sb}", "do", "compare", "result",
                     text_to_json(comparison->result.path.text), "tolerance",
                     worker_tolerance(worker, comparison), "halved", is_halved, "lossy", is_lossy,
                     "quantized", comparison->by_drift);
}

static json_t *time_request(const struct comparison *comparison)
{
    return json_pack("{ss so}", "do", "time", "result", text_to_json(comparison->result.path.text));
}

/* Adds the members of the answer to `verification`. */
static enum status ask(struct worker *worker, json_t *request, json_t *verification,
                       struct error *err)
{
    json_t *answer;
    if (process_ask(&worker->process, request, &answer, err))
        return err->status;
    return answer && json_object_update_new(verification, answer) != 0 ? error_no_memory(err)
                                                                       : STATUS_OK;
}

static bool has_ended(const struct worker *worker)
{
    return !worker->process.pid;
}

static bool is_undecided(const struct worker *worker, const json_t *verification)
{
    return !has_ended(worker) && verdict_of(verification) == VERDICT_COUNT;
}

static enum status run_original(struct worker *worker, const struct comparison *comparison,
                                json_t *verification, struct error *err)
{
    process_stop(&worker->process);
    worker->has_outputs = false;
    if (verifier_start(worker->verifier, &worker->workspace, &worker->process, err) ||
        ask(worker, load_request(worker, comparison), verification, err) ||
        (is_undecided(worker, verification) &&
         ask(worker, json_pack("{ss}", "do", "run"), verification, err)))
        return err->status;
    worker->has_outputs = is_undecided(worker, verification);
    return STATUS_OK;
}

/* A process that was killed while it waited says nothing of this candidate, and is replaced. */
static enum status try_once(struct worker *worker, const struct comparison *comparison,
                            json_t *verification, struct error *err)
{
    workspace_remove(&worker->workspace, PROGRESS_FILE);
    workspace_remove(&worker->workspace, STEP_FILE);
    workspace_remove(&worker->workspace, DIFFERENCE_FILE);
    bool is_ready = worker->has_outputs && process_is_alive(&worker->process);
    if ((!is_ready && run_original(worker, comparison, verification, err)) ||
        (worker->has_outputs &&
         ask(worker, compare_request(worker, comparison), verification, err)))
        return err->status;
    if (!comparison->is_timed || verdict_of(verification) != VERDICT_VERIFIED)
        return STATUS_OK;
    return ask(worker, time_request(comparison), verification, err);
}

/* The original need not survive an unusual set or the runtime's rewrites. */
static bool can_skip_crash(const struct worker *worker, char *step, size_t size)
{
    return has_ended(worker) && is_crash(&worker->process.ending) && !was_on_result(worker) &&
           read_note(worker, STEP_FILE, step, size) &&
           json_array_size(worker->crashed) < CRASHES_MAX &&
           monotonic_s() < worker->process.deadline_s;
}

/* After such a crash a new process leaves the step out. All of them share one time limit. */
static enum status try_past_crashes(struct worker *worker, const struct comparison *comparison,
                                    json_t *verification, struct error *err)
{
    worker->process.deadline_s = monotonic_s() + (double)worker->verifier->config->verify_timeout_s;
    for (;;) {
        if (try_once(worker, comparison, verification, err))
            return err->status;
        char step[STEP_SIZE_BYTES];
        if (!can_skip_crash(worker, step, sizeof step))
            return STATUS_OK;
        if (json_array_append_new(worker->crashed, text_to_json(step)) != 0)
            return error_no_memory(err);
    }
}

/* Timing holds both models at once. Only a crash of the result then speaks against it. */
static json_t *conclude(const struct worker *worker, const struct comparison *comparison,
                        json_t *found)
{
    json_t *ending = has_ended(worker) ? explain(worker, comparison) : json_incref(found);
    if (!has_ended(worker) || verdict_of(found) != VERDICT_VERIFIED ||
        verdict_of(ending) != VERDICT_NOT_VERIFIED)
        return ending;
    const char *earlier = verdict_reason(found);
    json_t *reason = json_sprintf("%s%sThe models were not timed. %s", earlier, *earlier ? " " : "",
                                  verdict_reason(ending));
    json_decref(ending);
    return with_member(json_incref(found), "reason", reason);
}

enum status worker_compare(struct worker *worker, const struct comparison *comparison,
                           json_t **verification, struct error *err)
{
    json_t *found = blank_verification(worker, comparison);
    enum status status =
        found ? try_past_crashes(worker, comparison, found, err) : error_no_memory(err);
    if (!status && is_undecided(worker, found))
        status = error_set(err, STATUS_INTERNAL, "the verifier's answer has no verdict");
    *verification = NULL;
    if (!status)
        *verification = conclude(worker, comparison, found);
    json_decref(found);
    return status || *verification ? status : error_no_memory(err);
}
