#include "server/cli/optimize_args.h"

#include <stdio.h>
#include <string.h>

#include "server/cli/args.h"
#include "server/cli/links.h"
#include "server/cli/option_flags.h"
#include "server/cli/output.h"

struct parsing {
    struct optimize_args *parsed;
    struct option_flags options;
};

static enum status set_once(const char **path, const char *what, const char *value,
                            struct error *err)
{
    if (*path)
        return error_set(err, STATUS_INVALID_OPTION,
                         "optimize takes one %s, but got \"%.150s\" and \"%.150s\"; "
                         "usage: onnxfuse optimize IN -o OUT",
                         what, *path, value);
    *path = value;
    return STATUS_OK;
}

static enum status take_argument(void *context, const char *flag, const char *value,
                                 struct error *err)
{
    struct parsing *parsing = context;
    if (!flag)
        return set_once(&parsing->parsed->input, "model", value, err);
    if (strcmp(flag, "output") == 0)
        return set_once(&parsing->parsed->output, "output", value, err);
    if (strcmp(flag, "report") == 0)
        return set_once(&parsing->parsed->report, "report", value, err);
    bool *on = strcmp(flag, "json") == 0      ? &parsing->parsed->as_json
               : strcmp(flag, "quiet") == 0   ? &parsing->parsed->is_quiet
               : strcmp(flag, "dry_run") == 0 ? &parsing->parsed->is_dry
                                              : NULL;
    if (on)
        *on = true;
    return on ? STATUS_OK : option_flags_take(&parsing->options, flag, value, err);
}

bool optimize_args_take_stdout(const struct optimize_args *parsed)
{
    return (parsed->output && output_is_stdout(parsed->output)) ||
           (parsed->report && output_is_stdout(parsed->report));
}

static enum status check_paths(const struct optimize_args *parsed, struct error *err)
{
    if (!parsed->input || (!parsed->output && !parsed->is_dry))
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s is missing; usage: onnxfuse optimize IN -o OUT",
                         parsed->input ? "-o OUT" : "the model");
    if (parsed->as_json && optimize_args_take_stdout(parsed))
        return error_set(err, STATUS_INVALID_OPTION,
                         "--json needs standard output for itself; write to a file in place of -");
    if (!parsed->report)
        return STATUS_OK;
    if ((parsed->output && output_same_file(parsed->report, parsed->output)) ||
        (!output_is_stdout(parsed->report) && path_leads_through(parsed->input, parsed->report)))
        return error_set(err, STATUS_INVALID_OPTION, "--report %.400s would overwrite the model",
                         parsed->report);
    return STATUS_OK;
}

struct names optimize_flag_names(void)
{
    struct names flags = {
        .kind = "option", .are_flags = true, .items = {"json", "quiet", "dry_run"}, .count = 3};
    option_flags_add(&flags, PLACE_OPTIMIZE);
    names_add(&flags, OPTIONS_OBJECT);
    names_add(&flags, "output");
    names_add(&flags, "report");
    return flags;
}

enum status optimize_args_parse(char **args, struct optimize_args *parsed, struct error *err)
{
    struct names flags = optimize_flag_names();
    *parsed = (struct optimize_args){0};
    struct parsing parsing = {.parsed = parsed};
    enum status status = args_parse(args, &flags, take_argument, &parsing, err);
    if (!status)
        status = option_parser_finish(&parsing.options.parser, &parsed->options, err);
    if (parsed->is_dry)
        parsed->output = NULL;
    memcpy(parsed->paths, parsing.options.paths, sizeof parsed->paths);
    option_parser_fini(&parsing.options.parser);
    return status ? status : check_paths(parsed, err);
}

void optimize_args_print_flags(void)
{
    flag_print("-o, --output OUT", "a model, or for a folder a folder, .tar or .zip; it may be IN");
    flag_print("--report FILE", "also write the whole report, as JSON");
    flag_print("--json", "print the report, or the error, as JSON and nothing else");
    flag_print("--quiet", "print only errors; also -q");
    flag_print("--dry-run", "do everything but write the result, so that -o may be left out");
    option_flags_print(PLACE_OPTIMIZE);
    flag_print("--verify-python PATH", "a Python that has onnxruntime, onnx and numpy");
    flag_print("--options JSON", "several options as one object: {\"target\": \"cuda\"}");
    puts("\nA file named - is standard input or output. --passes @FILE reads the value\n"
         "from FILE, as do the other options of the job.");
}
