#include "server/cli/optimize_args.h"

#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/cli/args.h"
#include "server/cli/links.h"
#include "server/cli/output.h"
#include "server/options/parser.h"
#include "server/options/table.h"

struct parsing {
    struct optimize_args *parsed;
    struct option_parser options;
};

static enum status add_option_file(struct option_parser *options, const char *name,
                                   const char *path, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return file_error(err, "open", path);
    char text[OPTION_SIZE_MAX_BYTES + 1]; /* One more, so that the parser sees an excess. */
    size_t size = fread(text, 1, sizeof text, file);
    enum status status = ferror(file) ? file_error(err, "read", path)
                                      : option_parser_add(options, name, text, size, err);
    fclose(file);
    return status;
}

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
    if (strcmp(flag, "verify_inputs") == 0) {
        parsing->options.has_verify_inputs = true;
        return set_once(&parsing->parsed->verify_inputs, "file of inputs", value, err);
    }
    value = value ? value : "true";
    if (value[0] == '@')
        return add_option_file(&parsing->options, flag, value + 1, err);
    return option_parser_add(&parsing->options, flag, value, strlen(value), err);
}

static enum status check_paths(const struct optimize_args *parsed, struct error *err)
{
    if (!parsed->input || !parsed->output)
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s is missing; usage: onnxfuse optimize IN -o OUT",
                         parsed->input ? "-o OUT" : "the model");
    if (!parsed->report)
        return STATUS_OK;
    if (output_same_file(parsed->report, parsed->output) ||
        (!output_is_stdout(parsed->report) && path_leads_through(parsed->input, parsed->report)))
        return error_set(err, STATUS_INVALID_OPTION, "--report %.400s would overwrite the model",
                         parsed->report);
    return STATUS_OK;
}

static void add_option_flags(struct names *flags, bool switches)
{
    for (size_t i = 0; i < option_count(); i++) {
        if ((option_at(i)->kind == OPTION_SWITCH) == switches)
            names_add(flags, option_at(i)->name);
    }
}

enum status optimize_args_parse(char **args, struct optimize_args *parsed, struct error *err)
{
    struct names flags = {.kind = "option", .are_flags = true};
    add_option_flags(&flags, true);
    flags.switch_count = flags.count;
    names_add(&flags, "output");
    names_add(&flags, "report");
    add_option_flags(&flags, false);
    names_add(&flags, "verify_inputs");
    names_add(&flags, "options");

    *parsed = (struct optimize_args){0};
    struct parsing parsing = {.parsed = parsed};
    enum status status = args_parse(args, &flags, take_argument, &parsing, err);
    if (!status)
        status = option_parser_finish(&parsing.options, &parsed->options, err);
    option_parser_fini(&parsing.options);
    return status ? status : check_paths(parsed, err);
}

static void print_flag(const char *flag, const char *help)
{
    printf("  %-21s %s\n", flag, help);
}

void optimize_args_print_flags(void)
{
    print_flag("-o, --output OUT", "where the result goes; it may be IN");
    print_flag("--report FILE", "also write the whole report, as JSON");
    for (size_t i = 0; i < option_count(); i++) {
        char flag[64];
        snprintf(flag, sizeof flag, "--%s %s", option_at(i)->name, option_at(i)->placeholder);
        for (char *c = strchr(flag, '_'); c; c = strchr(c, '_'))
            *c = '-';
        print_flag(flag, option_at(i)->help);
    }
    print_flag("--verify-inputs FILE", "an .npz file of inputs, in place of generated ones");
    print_flag("--verify-python PATH", "a Python that has onnxruntime, onnx and numpy");
    print_flag("--options JSON", "several options as one object: {\"target\": \"cuda\"}");
    puts("\nA file named - is standard input or output. --passes @FILE reads the value\n"
         "from FILE, as do the other options of the job.");
}
