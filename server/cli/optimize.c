/* onnxfuse optimize: one job, from a file to a file. */
#include <stdlib.h>
#include <unistd.h>

#include "server/base/errors.h"
#include "server/base/files.h"
#include "server/cli/command.h"
#include "server/cli/data_path.h"
#include "server/cli/findings.h"
#include "server/cli/input.h"
#include "server/cli/links.h"
#include "server/cli/local_verifier.h"
#include "server/cli/optimize_args.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/cli/readers.h"
#include "server/cli/summary.h"
#include "server/jobs/acceptance.h"
#include "server/jobs/delivery.h"
#include "server/jobs/job.h"
#include "server/json/print.h"
#include "server/verify/inputs.h"

#define PROGRESS_DELAY_MS 500

static enum status write_report(const struct job *job, const struct output *output,
                                struct error *err)
{
    size_t size;
    char *text = json_print_take(job_report_to_json(job), &size);
    if (!text)
        return error_no_memory(err);
    enum status status = file_write(output->fd, output->path, text, size, err);
    free(text);
    return status;
}

struct outputs {
    struct output model, data, report;
    struct data_path data_path;
};

/* A file that the user named may be replaced, unless a model would be left without its weights. */
static enum status protect_weights(const struct optimize_args *args, const struct job *job,
                                   const struct output *output, struct error *err)
{
    if (output_is_stream(output) || output->replaces_input)
        return STATUS_OK;
    if (data_files_include(&job->data, output->path))
        return error_set(err, STATUS_IO,
                         "will not overwrite %.200s, which %.200s needs; choose another name",
                         output->path, args->input);
    return readers_protect(output->path, err);
}

/*
 * The result holds its data file's name, but only the result tells whether there is such a file.
 * Running again when the usual name is taken spares all other jobs the search of the folder.
 */
static enum status run_with_free_name(struct job *job, struct outputs *out, struct error *err)
{
    if (job_run(job, err))
        return err->status;
    if (output_is_stream(&out->model) || !result_size(job->result, RESULT_DATA))
        return STATUS_OK;
    if (data_path_choose(&out->data_path, err))
        return err->status;
    if (!out->data_path.number)
        return STATUS_OK;
    result_destroy(job->result);
    job->result = NULL;
    data_files_fini(&job->data);
    job->data_name = path_file_name(out->data_path.path);
    return job_run(job, err);
}

static enum status write_data(const struct optimize_args *args, const struct job *job,
                              struct outputs *out, struct error *err)
{
    const char *path = out->data_path.path;
    if (output_open(&out->data, path, err))
        return err->status;
    if (output_is_stream(&out->data) || (args->report && output_same_file(path, args->report)))
        return error_set(err, STATUS_IO,
                         "the weights go to %.400s, which must be a file of its own", path);
    return result_write(job->result, RESULT_DATA, out->data.fd, err);
}

static enum status write_result(const struct optimize_args *args, const struct job *job,
                                struct outputs *out, struct error *err)
{
    if (output_is_stream(&out->model))
        return delivery_write(job, out->model.fd, err);
    if (result_size(job->result, RESULT_DATA) && write_data(args, job, out, err))
        return err->status;
    return result_write(job->result, RESULT_MODEL, out->model.fd, err);
}

/* Paths are opened first, so that a mistyped one fails before the work and not after it. */
static enum status open_paths(const struct optimize_args *args, struct job *job,
                              struct outputs *out, struct error *err)
{
    if (input_open(args->input, &job->model_fd, err) ||
        output_open(&out->model, args->output, err) ||
        (args->report && output_open(&out->report, args->report, err)))
        return err->status;
    if (args->verify_inputs && (input_open(args->verify_inputs, &job->inputs_fd, err) ||
                                inputs_check(job->inputs_fd, err)))
        return err->status;
    if (isatty(out->model.fd))
        return error_set(err, STATUS_IO, "will not write a model to a terminal; redirect it");
    job->data_name = output_is_stream(&out->model) ? NULL : path_file_name(out->data_path.path);
    return STATUS_OK;
}

static enum status produce(const struct optimize_args *args, struct local_verifier *local,
                           struct job *job, struct outputs *out, struct error *err)
{
    if (open_paths(args, job, out, err) ||
        (job->options.verify && local_verifier_start(local, err)) ||
        run_with_free_name(job, out, err))
        return err->status;
    if (protect_weights(args, job, &out->model, err) ||
        protect_weights(args, job, &out->report, err))
        return err->status;
    local_verifier_hold_signals(local);
    enum status verdict = acceptance_check(&local->verifier, job, -1, err);
    local_verifier_release_signals(local);
    /* The report is what explains a refusal, so it is written even then. */
    if (verdict && !acceptance_refused(verdict))
        return verdict;
    if (verdict)
        output_fini(&out->model);
    else if (write_result(args, job, out, err))
        return err->status;
    if ((args->report && write_report(job, &out->report, err)) ||
        output_commit(&out->model, &out->data, &out->report, err))
        return err->status;
    return verdict;
}

static enum status run_job(const struct optimize_args *args, struct local_verifier *local,
                           struct job *job, struct error *err)
{
    struct outputs out;
    struct progress progress;
    output_init(&out.model);
    output_init(&out.data);
    output_init(&out.report);
    out.model.replaces_input = path_leads_through(args->input, args->output);
    data_path_init(&out.data_path, args->input, args->output);
    progress_init(&progress, stderr, PROGRESS_DELAY_MS);
    job->options = args->options;
    job->limits.writers = usable_cores();
    job->data.model_path = args->input;
    job->progress = isatty(STDERR_FILENO) ? progress_update : NULL;
    job->progress_context = &progress;

    enum status status = produce(args, local, job, &out, err);

    job->data_name = NULL;
    job->progress = NULL;
    job->progress_context = NULL;
    progress_fini(&progress);
    if (!status)
        data_path_explain(&out.data_path, stderr);
    output_fini(&out.report);
    output_fini(&out.data);
    output_fini(&out.model);
    return status;
}

static FILE *summary_stream(const struct optimize_args *args)
{
    bool taken = output_is_stdout(args->output) || (args->report && output_is_stdout(args->report));
    return taken ? stderr : stdout;
}

static enum outcome optimize_file(const struct optimize_args *args, struct local_verifier *local,
                                  struct error *err)
{
    struct job job;
    job_init(&job);
    enum status status = run_job(args, local, &job, err);
    if (status == STATUS_OK || acceptance_refused(status))
        summary_print(summary_stream(args), result_report(job.result));
    if (status == STATUS_OK && job.verification)
        findings_print_verdict(summary_stream(args), job.verification);
    job_fini(&job);
    return status ? OUTCOME_FAILED : OUTCOME_DONE;
}

static enum outcome run(char **args, struct error *err)
{
    struct local_verifier local;
    struct optimize_args parsed;
    enum outcome outcome =
        local_verifier_init(&local, args, err) || optimize_args_parse(args, &parsed, err)
            ? OUTCOME_WRONG_USAGE
            : optimize_file(&parsed, &local, err);
    local_verifier_fini(&local);
    return outcome;
}

const struct command command_optimize = {
    .name = "optimize",
    .synopsis = "optimize IN -o OUT [OPTIONS]",
    .summary = "Optimize one model file.",
    .print_flags = optimize_args_print_flags,
    .run = run,
};
