/* onnxfuse inspect: what a model file holds, as text or as JSON. */
#include <stdlib.h>

#include "server/base/json_print.h"
#include "server/cli/args.h"
#include "server/cli/command.h"
#include "server/cli/description.h"
#include "server/cli/folder_input.h"
#include "server/cli/input.h"
#include "server/config/settings.h"
#include "server/job/pipeline.h"
#include "server/job/unpack.h"
#include "server/report/inspection.h"

#define SYNOPSIS "inspect IN [--json]"

struct inspect_args {
    const char *input;
    bool as_json;
};

static enum status take_argument(void *context, const char *flag, const char *value,
                                 struct error *err)
{
    struct inspect_args *parsed = context;
    if (flag)
        parsed->as_json = true;
    else if (!parsed->input)
        parsed->input = value;
    else
        return error_set(err, STATUS_INVALID_OPTION,
                         "inspect takes one model; usage: onnxfuse " SYNOPSIS);
    return STATUS_OK;
}

static struct names flag_names(void)
{
    struct names flags = {.kind = "option", .are_flags = true, .switch_count = 1};
    names_add(&flags, "json");
    return flags;
}

static enum status parse(char **args, struct inspect_args *parsed, struct error *err)
{
    struct names flags = flag_names();
    if (args_parse(args, &flags, take_argument, parsed, err))
        return err->status;
    if (!parsed->input)
        return error_set(err, STATUS_INVALID_OPTION,
                         "the model is missing; usage: onnxfuse " SYNOPSIS);
    return STATUS_OK;
}

static enum status print_json(const struct inspection *inspection, struct error *err)
{
    size_t size;
    char *text = json_print_take(inspection_to_json(inspection), &size);
    if (!text)
        return error_no_memory(err);
    fwrite(text, 1, size, stdout);
    free(text);
    return STATUS_OK;
}

static enum status open_model(const char *path, struct job *job, struct error *err)
{
    if (path_is_folder(path))
        return error_set(err, STATUS_NOT_ONNX, "%.400s is a folder; name one model in it", path);
    struct settings settings;
    bool was_archive = false;
    bool has_failed = settings_init(&settings, err) || input_open(path, &job->model_fd, err) ||
                      job_unpack(job, &settings.config, true, &was_archive, err);
    settings_fini(&settings);
    job->data.model_path = was_archive ? NULL : path;
    return has_failed ? err->status : STATUS_OK;
}

static enum status describe(const struct inspect_args *args, struct job *job, struct error *err)
{
    job->kind = JOB_INSPECT;
    if (open_model(args->input, job, err) || pipeline_run(job, err))
        return err->status;
    if (!args->as_json)
        description_print(stdout, result_inspection(job->result));
    else if (print_json(result_inspection(job->result), err))
        return err->status;
    return fflush(stdout) || ferror(stdout) ? error_from_errno(err, "write to standard output")
                                            : STATUS_OK;
}

static enum outcome run(char **args, struct error *err)
{
    struct inspect_args parsed = {0};
    if (parse(args, &parsed, err))
        return OUTCOME_WRONG_USAGE;
    struct job job;
    job_init(&job);
    enum status status = describe(&parsed, &job, err);
    job_fini(&job);
    return status ? OUTCOME_FAILED : OUTCOME_DONE;
}

static void print_flags(void)
{
    puts("  --json  print JSON, as POST /inspect does\n\nA file named - is standard input.");
}

const struct command command_inspect = {
    .name = "inspect",
    .synopsis = SYNOPSIS,
    .summary = "Describe a model: its interface, operators and sizes.",
    .print_flags = print_flags,
    .flag_names = flag_names,
    .run = run,
};
