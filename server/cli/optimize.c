/* onnxfuse optimize: one job, from a file to a file, on the calling thread. */
#include <stdlib.h>
#include <unistd.h>

#include "server/base/errors.h"
#include "server/base/files.h"
#include "server/cli/command.h"
#include "server/cli/input.h"
#include "server/cli/optimize_args.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/cli/summary.h"
#include "server/jobs/job.h"
#include "server/jobs/require.h"
#include "server/json/print.h"
#include "server/json/report.h"

#define PROGRESS_DELAY_MS 500

static enum status write_report(const struct report *report, const struct output *output,
                                struct error *err)
{
    size_t size;
    char *text = json_print_take(report_to_json(report), &size);
    if (!text)
        return error_no_memory(err);
    enum status status = file_write(output->fd, output->path, text, size, err);
    free(text);
    return status;
}

/* Every path is opened first, so that a mistyped one fails before the work and not after it. */
static enum status produce(const struct optimize_args *args, struct job *job, struct output *model,
                           struct output *report, struct error *err)
{
    if (input_open(args->input, &job->model_fd, err) || output_open(model, args->output, err) ||
        (args->report && output_open(report, args->report, err)))
        return err->status;
    if (isatty(model->fd))
        return error_set(err, STATUS_IO, "will not write a model to a terminal; redirect it");
    if (job_run(job, err))
        return err->status;
    /* The report is what explains an unmet requirement, so it is written even then. */
    enum status verdict = require_check(result_report(job->result), err);
    if (!verdict && result_write(job->result, RESULT_MODEL, model->fd, err))
        return err->status;
    if (args->report &&
        (write_report(result_report(job->result), report, err) || output_commit(report, err)))
        return err->status;
    return verdict ? verdict : output_commit(model, err);
}

static enum status run_job(const struct optimize_args *args, struct job *job, struct error *err)
{
    struct output model;
    struct output report;
    struct progress progress;
    output_init(&model);
    output_init(&report);
    model.replaces_input = output_same_file(args->output, args->input);
    progress_init(&progress, stderr, PROGRESS_DELAY_MS);
    job->options = args->options;
    job->data.model_path = args->input;
    job->progress = isatty(STDERR_FILENO) ? progress_update : NULL;
    job->progress_context = &progress;

    enum status status = produce(args, job, &model, &report, err);

    job->progress = NULL;
    job->progress_context = NULL;
    progress_fini(&progress);
    output_fini(&report);
    output_fini(&model);
    return status;
}

static FILE *summary_stream(const struct optimize_args *args)
{
    bool taken = output_is_stdout(args->output) || (args->report && output_is_stdout(args->report));
    return taken ? stderr : stdout;
}

static enum outcome run(char **args, struct error *err)
{
    struct optimize_args parsed;
    if (optimize_args_parse(args, &parsed, err))
        return OUTCOME_WRONG_USAGE;

    struct job job;
    job_init(&job);
    enum status status = run_job(&parsed, &job, err);
    if (status == STATUS_OK || status == STATUS_REQUIREMENT)
        summary_print(summary_stream(&parsed), result_report(job.result));
    job_fini(&job);
    return status ? OUTCOME_FAILED : OUTCOME_DONE;
}

const struct command command_optimize = {
    .name = "optimize",
    .synopsis = "optimize IN -o OUT [OPTIONS]",
    .summary = "Optimize one model file.",
    .print_flags = optimize_args_print_flags,
    .run = run,
};
