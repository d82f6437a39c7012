#include "server/runtime/comparison.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/options/stored.h"
#include "server/runtime/call.h"

#define EXACT_TOLERANCE 1e-4
#define LOSSY_TOLERANCE 1e-2
#define INPUTS_FILE "inputs.npz"

/* The verifier's notes; see child/notes.py. */
#define PROGRESS_FILE "progress"
#define STEP_FILE "step"
#define DIFFERENCE_FILE "difference"
#define STEP_SIZE_BYTES 2048

/* Each crash costs a new process, which loads the original again. */
#define CRASHES_MAX 32

enum status comparison_begin(struct comparison *comparison, int inputs_fd, struct error *err)
{
    if (verifier_enter(comparison->verifier, &comparison->watch, &comparison->workspace, err))
        return err->status;
    comparison->has_inputs = inputs_fd >= 0;
    if (inputs_fd < 0 || !workspace_link(&comparison->workspace, INPUTS_FILE, inputs_fd, err))
        return STATUS_OK;
    comparison_end(comparison);
    return err->status;
}

void comparison_end(struct comparison *comparison)
{
    verifier_leave(comparison->verifier, &comparison->workspace);
}

double comparison_tolerance(const struct comparison *comparison)
{
    if (comparison->options.verify_tolerance > 0)
        return comparison->options.verify_tolerance;
    bool has_half = comparison->original.has_half || comparison->result.has_half;
    return comparison->is_exact && !has_half ? EXACT_TOLERANCE : LOSSY_TOLERANCE;
}

json_t *comparison_without_answer(const struct comparison *comparison, enum verdict verdict,
                                  const char *format, ...)
{
    char reason[640];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    return json_pack("{ss so sf so sn ss s[] sn sn}", "verdict", verdict_name(verdict), "reason",
                     text_to_json(reason), "tolerance", comparison_tolerance(comparison), "runtime",
                     text_to_json(comparison->verifier->runtime), "provider", "inputs",
                     comparison->has_inputs ? "given" : "generated", "sets", "timing", "pass");
}

static bool is_halved(const struct comparison *comparison)
{
    return comparison->result.has_half && (!comparison->original.has_half || !comparison->is_exact);
}

static json_t *request_of(const struct comparison *comparison)
{
    const struct options *options = &comparison->options;
    struct path inputs = workspace_path(&comparison->workspace, INPUTS_FILE);
    return json_pack("{so so so so s[] sf ss so sb sb sb}", "original",
                     text_to_json(comparison->original.path.text), "result",
                     text_to_json(comparison->result.path.text), "inputs",
                     comparison->has_inputs ? text_to_json(inputs.text) : json_null(), "notes",
                     text_to_json(comparison->workspace.path.text), "crashed", "tolerance",
                     comparison_tolerance(comparison), "target", target_name(options->target),
                     "assume", assumptions_to_json(options->assumptions), "timing",
                     options->verify_timing, "exact", comparison->is_exact, "halved",
                     is_halved(comparison));
}

/* What the verifier wrote down before it ended. False if that is nothing. */
static bool read_note(const struct workspace *workspace, const char *name, char *text, size_t size)
{
    int fd = openat(workspace->fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool was_on_result(const struct workspace *workspace)
{
    char model[16];
    return read_note(workspace, PROGRESS_FILE, model, sizeof model) && strcmp(model, "result") == 0;
}

/* Other signals come from outside, such as the kernel's when memory runs out, and prove nothing. */
static bool is_crash(int number)
{
    return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGFPE ||
           number == SIGILL || number == SIGTRAP;
}

static json_t *explain_ending(const struct comparison *comparison, const struct call *call)
{
    bool is_result = was_on_result(&comparison->workspace);
    const char *model = is_result ? "result" : "original";
    int number = call->end.number;
    char step[STEP_SIZE_BYTES] = "";
    bool has_step = read_note(&comparison->workspace, STEP_FILE, step, sizeof step);
    switch (call->end.kind) {
    case ENDING_TIME:
        return comparison_without_answer(comparison, VERDICT_NOT_VERIFIED,
                                         "The verifier ran for more than %" PRIu64
                                         " s, the limit verify_timeout_s.",
                                         comparison->verifier->config->verify_timeout_s);
    case ENDING_MEMORY:
        return comparison_without_answer(comparison, VERDICT_NOT_VERIFIED,
                                         "The verifier needed more than %" PRIu64
                                         " bytes, the limit verify_memory_bytes.",
                                         call->memory_bytes);
    case ENDING_SIGNAL:
        if (!is_crash(number))
            return comparison_without_answer(comparison, VERDICT_NOT_VERIFIED,
                                             "The verifier was killed by signal %d.", number);
        return comparison_without_answer(comparison,
                                         is_result ? VERDICT_MISMATCH : VERDICT_NOT_VERIFIED,
                                         "The %s crashed ONNX Runtime (SIG%s)%s%s.", model,
                                         sigabbrev_np(number), has_step ? " " : "", step);
    case ENDING_EXIT:
        break;
    }
    return comparison_without_answer(comparison, VERDICT_NOT_VERIFIED,
                                     "The verifier ended with status %d and no answer%s%s", number,
                                     *call->last_words ? ": " : ".", call->last_words);
}

/* A difference that it had seen stands, or a limit would let a wrong model through. */
static json_t *explain(const struct comparison *comparison, const struct call *call)
{
    json_t *ending = explain_ending(comparison, call);
    char difference[448];
    if (!ending ||
        !read_note(&comparison->workspace, DIFFERENCE_FILE, difference, sizeof difference))
        return ending;
    json_t *mismatch = comparison_without_answer(comparison, VERDICT_MISMATCH,
                                                 "%s A closer look was cut short. %s", difference,
                                                 verdict_reason(ending));
    json_decref(ending);
    return mismatch;
}

static enum status call_afresh(const struct comparison *comparison, struct call *call,
                               struct error *err)
{
    workspace_remove(&comparison->workspace, PROGRESS_FILE);
    workspace_remove(&comparison->workspace, STEP_FILE);
    workspace_remove(&comparison->workspace, DIFFERENCE_FILE);
    return call_run(call, &comparison->workspace, &comparison->watch, err);
}

/* The original need not survive an unusual set or the runtime's rewrites. If it crashes at such a
 * step, a new process leaves the step out. All of them share one time limit. */
static enum status call_past_crashes(const struct comparison *comparison, struct call *call,
                                     struct error *err)
{
    json_t *crashed = json_object_get(call->request, "crashed");
    uint64_t timeout_s = call->timeout_s;
    double start_s = monotonic_s();
    for (;;) {
        if (call_afresh(comparison, call, err))
            return err->status;
        char step[STEP_SIZE_BYTES];
        uint64_t spent_s = (uint64_t)(monotonic_s() - start_s);
        if (call->end.kind != ENDING_SIGNAL || !is_crash(call->end.number) ||
            was_on_result(&comparison->workspace) ||
            !read_note(&comparison->workspace, STEP_FILE, step, sizeof step) ||
            json_array_size(crashed) == CRASHES_MAX || spent_s >= timeout_s)
            return STATUS_OK;
        if (json_array_append_new(crashed, text_to_json(step)) != 0)
            return error_no_memory(err);
        call->timeout_s = timeout_s - spent_s;
    }
}

enum status comparison_run(const struct comparison *comparison, json_t **verification,
                           struct error *err)
{
    const struct verifier *verifier = comparison->verifier;
    json_t *request = request_of(comparison);
    if (!request)
        return error_no_memory(err);
    struct call call = {.python = verifier->python.text,
                        .request = request,
                        .timeout_s = verifier->config->verify_timeout_s,
                        .memory_bytes = verifier->config->verify_memory_bytes};
    enum status status = call_past_crashes(comparison, &call, err);
    json_decref(request);
    if (status)
        return status;
    *verification = verdict_of(call.answer) == VERDICT_COUNT
                        ? explain(comparison, &call)
                        : with_member(json_incref(call.answer), "pass", json_null());
    json_decref(call.answer);
    return *verification ? STATUS_OK : error_no_memory(err);
}
