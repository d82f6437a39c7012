#include "server/runtime/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/files.h"
#include "server/base/json_build.h"
#include "server/base/json_read.h"
#include "server/base/system.h"
#include "server/base/text.h"
#include "server/options/stored.h"
#include "server/options/types.h"
#include "server/runtime/failure.h"

#define SAMPLES_FILE "samples.npz"
#define STATISTICS_FILE "statistics"
#define FAILED "cannot run the model on \"samples\""

/* The sums and the probed values may take this part of its memory. The rest is the runtime's. */
#define BUDGET_DIVISOR 4

struct allowance {
    const char *prefix, *disk_key; /* For the names of the settings. */
    uint64_t time_s, memory_bytes, disk_bytes;
};

struct run {
    const struct sampling *sampling;
    struct allowance allowed;
    const struct report *report;
    struct workspace workspace;
    struct placed_model original, probing;
    struct process process;
    int statistics_fd;
};

static struct allowance allowance_of(const struct sampling *sampling)
{
    const struct config *config = sampling->verifier->config;
    if (sampling->search_deadline_s > 0)
        return (struct allowance){"tune", "tune_disk_bytes", config->tune_timeout_s,
                                  config->tune_memory_bytes, config->tune_disk_bytes};
    return (struct allowance){"verify", "max_upload_bytes", config->verify_timeout_s,
                              config->verify_memory_bytes, config->max_upload_bytes};
}

/* The room is taken at once, so that a full disk shows before the work. */
static enum status create_statistics(struct run *run, struct error *err)
{
    run->statistics_fd =
        openat(run->workspace.fd, STATISTICS_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (run->statistics_fd >= 0 &&
        blocks_reserve(run->statistics_fd, (off_t)run->report->probes.size_bytes))
        return STATUS_OK;
    return file_error(err, "create the verifier's file", STATISTICS_FILE);
}

static enum status place_files(struct run *run, struct error *err)
{
    const struct sampling *sampling = run->sampling;
    const struct workspace *workspace = &run->workspace;
    if (create_statistics(run, err) ||
        (sampling->samples_fd >= 0 &&
         workspace_link(workspace, SAMPLES_FILE, sampling->samples_fd, err)) ||
        workspace_place_original(workspace, sampling->model_fd, sampling->data, &run->original,
                                 err))
        return err->status;
    return workspace_place_result(workspace, sampling->probing, NULL, sampling->data, &run->probing,
                                  err);
}

static json_t *probe_to_json(const struct probe *probe)
{
    json_t *values = json_array();
    for (size_t i = 0; i < probe->value_count; i++)
        values = with_item(values, text_to_json(probe->values[i]));
    return json_pack("{si so sI sI}", "kind", (int)probe->kind, "values", values, "channels",
                     (json_int_t)probe->channels, "offset", (json_int_t)probe->offset);
}

static json_t *path_to_json(const struct run *run, const char *name)
{
    struct path path = workspace_path(&run->workspace, name);
    return text_to_json(path.text);
}

/* See python/onnxfuse/worker/sampling/gathering.py. */
static json_t *sample_request(const struct run *run)
{
    const struct options *options = &run->report->options;
    json_t *probes = json_array();
    for (size_t i = 0; i < run->report->probes.count; i++)
        probes = with_item(probes, probe_to_json(&run->report->probes.items[i]));
    return json_pack(
        "{ss so so so so so sI ss so so sb}", "do", "sample", "original",
        text_to_json(run->original.path.text), "model", text_to_json(run->probing.path.text),
        "samples", run->sampling->samples_fd >= 0 ? path_to_json(run, SAMPLES_FILE) : json_null(),
        "statistics", path_to_json(run, STATISTICS_FILE), "probes", probes, "budget_bytes",
        (json_int_t)(run->allowed.memory_bytes / BUDGET_DIVISOR), "target",
        target_name(options->target), "assume", assumptions_to_json(options->assumptions), "shapes",
        option_to_json(option_at(option_index("shapes")), options), "holds_out",
        *options->plan.text != 0);
}

static enum status explain_ending(const struct run *run, struct error *err)
{
    const struct ending *ending = &run->process.ending;
    switch (ending->kind) {
    case ENDING_TIME:
        return error_set(err, STATUS_LIMIT,
                         FAILED ": it took more than %" PRIu64
                                " s, the limit %s_timeout_s; send fewer sets",
                         run->allowed.time_s, run->allowed.prefix);
    case ENDING_MEMORY:
        return error_set(err, STATUS_LIMIT,
                         FAILED ": it needed more than %" PRIu64
                                " bytes, the limit %s_memory_bytes; send smaller sets",
                         run->allowed.memory_bytes, run->allowed.prefix);
    case ENDING_SIGNAL:
        return error_set(err, STATUS_CANNOT_CONVERT,
                         FAILED ": ONNX Runtime was ended by signal %d (%s)", ending->number,
                         strsignal(ending->number));
    case ENDING_EXIT:
        break;
    }
    return error_set(err, STATUS_INTERNAL,
                     FAILED ": the verifier ended with status %d and no answer%s%s", ending->number,
                     *ending->last_words ? ": " : "", ending->last_words);
}

static enum status ask(struct run *run, json_t *request, bool *has_ended, struct error *err)
{
    json_t *answer;
    if (process_ask(&run->process, request, &answer, err))
        return err->status;
    enum status status =
        answer ? failure_check(answer, "has_ended", FAILED, err) : explain_ending(run, err);
    if (!status)
        run->sampling->progress(run->sampling->context, count_in(answer, "done"),
                                count_in(answer, "total"));
    *has_ended = json_is_true(json_object_get(answer, "has_ended"));
    json_decref(answer);
    return status;
}

static enum status gather(struct run *run, struct error *err)
{
    /* It writes the statistics, and a copy of the graph with some more nodes. */
    uint64_t graph_bytes = 2 * result_size(run->sampling->probing, RESULT_MODEL);
    double deadline_s = run->sampling->search_deadline_s;
    run->process = (struct process){
        .watch = &run->sampling->watch,
        .deadline_s = deadline_s > 0 ? deadline_s : monotonic_s() + (double)run->allowed.time_s,
        .memory_bytes = run->allowed.memory_bytes,
        .file_bytes = run->report->probes.size_bytes + graph_bytes};
    if (verifier_start(run->sampling->verifier, &run->workspace, &run->process, err))
        return err->status;
    /* To place the model was the step "write", in which a job does not count as waiting. */
    run->sampling->progress(run->sampling->context, 0, 0);
    bool has_ended = false;
    enum status status = ask(run, sample_request(run), &has_ended, err);
    while (!status && !has_ended)
        status = ask(run, json_pack("{ss}", "do", "advance"), &has_ended, err);
    process_stop(&run->process);
    return status;
}

enum status sampler_run(const struct sampling *sampling, int *statistics_fd, struct error *err)
{
    struct run run = {.sampling = sampling,
                      .allowed = allowance_of(sampling),
                      .report = result_report(sampling->probing),
                      .statistics_fd = -1};
    if (run.report->probes.size_bytes > run.allowed.disk_bytes)
        return error_set(err, STATUS_LIMIT,
                         "the statistics of \"samples\" would take %" PRIu64
                         " bytes, more than the limit %s of %" PRIu64,
                         run.report->probes.size_bytes, run.allowed.disk_key,
                         run.allowed.disk_bytes);
    bool takes_turn = sampling->search_deadline_s == 0;
    if ((takes_turn ? verifier_enter : verifier_open)(sampling->verifier, &sampling->watch,
                                                      &run.workspace, err))
        return verifier_reword("samples", err);
    enum status status = place_files(&run, err);
    if (!status)
        status = gather(&run, err);
    if (takes_turn)
        verifier_leave(sampling->verifier, &run.workspace);
    else
        verifier_close(&run.workspace);
    if (!status)
        *statistics_fd = run.statistics_fd;
    else if (run.statistics_fd >= 0)
        close(run.statistics_fd);
    return status;
}
