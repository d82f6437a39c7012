/* onnxfuse optimize: one job, from a file or a folder to another. */
#include <stdlib.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/json_print.h"
#include "server/base/text.h"
#include "server/cli/args.h"
#include "server/cli/command.h"
#include "server/cli/crew.h"
#include "server/cli/data_path.h"
#include "server/cli/folder_ends.h"
#include "server/cli/input.h"
#include "server/cli/kept_data.h"
#include "server/cli/links.h"
#include "server/cli/local_verifier.h"
#include "server/cli/optimize_args.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/cli/readers.h"
#include "server/cli/summary.h"
#include "server/job/acceptance.h"
#include "server/job/data_name.h"
#include "server/job/delivery.h"
#include "server/job/pipeline.h"
#include "server/runtime/inputs.h"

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

/* The two ends of the job's way. */
struct files {
    const struct optimize_args *args;
    struct local_verifier *local;
    struct job *job;
    struct output model, data, report;
    struct data_path data_path;
    struct folder_ends folder;
};

/* A file that the user named may be replaced, unless a model would be left without its weights. */
static enum status protect_weights(const struct files *files, const struct output *output,
                                   struct error *err)
{
    if (output_is_stream(output) || output->replaces_input)
        return STATUS_OK;
    if (data_files_include(&files->job->data, output->path))
        return error_set(err, STATUS_IO,
                         "will not overwrite %.200s, which %.200s needs; choose another name",
                         output->path, files->args->input);
    return readers_protect(output->path, err);
}

static enum status check_outputs(void *context, struct error *err)
{
    const struct files *files = context;
    struct job *job = files->job;
    if (protect_weights(files, &files->model, err))
        return err->status;
    if (job->options.external_data == EXTERNAL_DATA_KEEP && !job->options.folder &&
        !output_is_stream(&files->model) && kept_data_check(&job->data, files->model.path, err))
        return err->status;
    return protect_weights(files, &files->report, err);
}

static enum status open_outputs(struct files *files, struct error *err)
{
    const struct optimize_args *args = files->args;
    bool is_folder = files->job->options.folder;
    if (is_folder ? folder_ends_open(&files->folder, err)
                  : args->output && output_open(&files->model, args->output, err))
        return err->status;
    if (args->report && output_open(&files->report, args->report, err))
        return err->status;
    /* All of a folder's files are known by now. */
    return is_folder ? check_outputs(files, err) : STATUS_OK;
}

/* Paths are opened first, so that a mistyped one fails before the work and not after it. */
static enum status open_paths(void *context, struct error *err)
{
    struct files *files = context;
    const struct optimize_args *args = files->args;
    struct job *job = files->job;
    if (folder_ends_fetch(&files->folder, err) || open_outputs(files, err))
        return err->status;
    for (size_t row = 0; row < option_count(); row++) {
        int *fd = &job->option_fds[row];
        if (args->paths[row] &&
            (input_open(args->paths[row], fd, err) || inputs_check(option_at(row)->name, *fd, err)))
            return err->status;
    }
    if (isatty(files->model.fd))
        return error_set(err, STATUS_IO, "will not write a model to a terminal; redirect it");
    if (job->options.verify)
        return local_verifier_start(files->local, err);
    const char *option = job->options.max_drift.is_set     ? "max_drift"
                         : wants_statistics(&job->options) ? "samples"
                                                           : NULL;
    return option && local_verifier_start(files->local, err) ? verifier_reword(option, err)
                                                             : STATUS_OK;
}

static enum status name_data(void *context, const char **name, struct error *err)
{
    struct files *files = context;
    if (output_is_stream(&files->model))
        return STATUS_OK;
    struct job *job = files->job;
    if (*job->options.data_name)
        data_name_as_asked(job, path_file_name(files->args->output));
    if (*job->options.data_name ? data_path_claim(&files->data_path, job->data_path, err)
                                : data_path_choose(&files->data_path, err))
        return err->status;
    *name = path_file_name(files->data_path.path);
    return STATUS_OK;
}

static enum status write_data(struct files *files, struct error *err)
{
    const char *path = files->data_path.path;
    const char *report = files->args->report;
    if (output_open(&files->data, path, err))
        return err->status;
    if (output_is_stream(&files->data) || (report && output_same_file(path, report)))
        return error_set(err, STATUS_IO,
                         "the weights go to %.400s, which must be a file of its own", path);
    return result_write(files->job->result, RESULT_DATA, files->data.fd, err);
}

static enum status write_result(void *context, struct error *err)
{
    struct files *files = context;
    const struct job *job = files->job;
    if (output_is_stream(&files->model))
        return delivery_write(job, files->model.fd, err);
    if (result_size(job->result, RESULT_DATA) && write_data(files, err))
        return err->status;
    return result_write(job->result, RESULT_MODEL, files->model.fd, err);
}

static enum status produce(struct files *files, struct error *err)
{
    enum status verdict = pipeline_run(files->job, err);
    /* The report is what explains a refusal, so it is written even then. */
    if (verdict && !acceptance_refused(verdict))
        return verdict;
    if (verdict)
        output_fini(&files->model);
    if (files->args->report && write_report(files->job, &files->report, err))
        return err->status;
    if (!verdict && files->folder.folder.draft_path[0])
        return folder_ends_commit(&files->folder, &files->report, err);
    return output_commit(&files->model, &files->data, &files->report, NULL, err) ? err->status
                                                                                 : verdict;
}

static enum status run_job(const struct optimize_args *args, struct local_verifier *local,
                           struct job *job, struct error *err)
{
    struct files files = {.args = args, .local = local, .job = job};
    struct progress progress;
    output_init(&files.model);
    output_init(&files.data);
    output_init(&files.report);
    files.model.replaces_input = args->output && path_leads_through(args->input, args->output);
    if (args->output)
        data_path_init(&files.data_path, args->input, args->output);
    progress_init(&progress, stderr, PROGRESS_DELAY_MS);
    files.folder = (struct folder_ends){args, &local->settings.config, job, &progress,
                                        .archive = &files.model};
    job->options = args->options;
    job->place = (struct workplace){
        .folder = temporary_folder(), .crew = crew_of_all_cores(), .verifier = &local->verifier};
    job->ends = (struct ends){open_paths,   name_data,         check_outputs,
                              write_result, .context = &files, .writes_once = true};
    if (args->is_dry)
        job->ends = (struct ends){
            .fetch = open_paths, .check = check_outputs, .context = &files, .needs_no_spill = true};
    job->progress = isatty(STDERR_FILENO) && !args->is_quiet ? progress_update : NULL;
    job->progress_context = &progress;

    enum status status = produce(&files, err);

    job->ends = (struct ends){0};
    job->data_name = NULL;
    job->progress = NULL;
    job->progress_context = NULL;
    progress_fini(&progress);
    if (!status && args->output)
        data_path_explain(&files.data_path, stderr);
    folder_output_fini(&files.folder.folder);
    output_fini(&files.report);
    output_fini(&files.data);
    output_fini(&files.model);
    return status;
}

static enum outcome optimize_file(const struct optimize_args *args, struct local_verifier *local,
                                  json_t **report, struct error *err)
{
    struct job job;
    job_init(&job);
    enum status status = run_job(args, local, &job, err);
    bool has_report = status == STATUS_OK || acceptance_refused(status);
    FILE *stream = optimize_args_take_stdout(args) ? stderr : stdout;
    if (has_report && args->as_json)
        *report = job_report_to_json(&job);
    else if (has_report && !job.folder && !args->is_quiet)
        summary_print_model(stream, &job, !status);
    else if (!status && !args->is_quiet)
        summary_print_totals(stream, &job);
    else if (!status && !job.folder)
        summary_print_job_notes(stderr, &job);
    job_fini(&job);
    return status ? OUTCOME_FAILED : OUTCOME_DONE;
}

/* Takes the report, which a failure may lack. */
static enum outcome print_json(enum outcome outcome, json_t *report, struct error *err)
{
    json_t *json = outcome == OUTCOME_DONE
                       ? report
                       : json_pack("{ss so so*}", "code", status_code(err->status), "detail",
                                   text_to_json(err->message), "report", report);
    size_t size;
    char *text = json_print_take(json, &size);
    struct error own;
    enum status status = text ? file_write(STDOUT_FILENO, "standard output", text, size, &own)
                              : error_no_memory(&own);
    free(text);
    if (!status || outcome != OUTCOME_DONE)
        return outcome;
    *err = own;
    return OUTCOME_FAILED;
}

static enum outcome run(char **args, struct error *err)
{
    struct local_verifier local;
    struct optimize_args parsed = {0};
    json_t *report = NULL;
    /* A program that asks for JSON gets it for wrong usage too. */
    bool as_json = args_have(args, "--json");
    enum outcome outcome =
        local_verifier_init(&local, args, err) || optimize_args_parse(args, &parsed, err)
            ? OUTCOME_WRONG_USAGE
            : optimize_file(&parsed, &local, &report, err);
    local_verifier_fini(&local);
    return as_json || parsed.as_json ? print_json(outcome, report, err) : outcome;
}

const struct command command_optimize = {
    .name = "optimize",
    .synopsis = "optimize IN -o OUT [OPTIONS]",
    .summary = "Optimize a model, or all in a folder, a tar or a zip.",
    .print_flags = optimize_args_print_flags,
    .flag_names = optimize_flag_names,
    .run = run,
};
