#include "server/cli/serve_args.h"

#include <stdio.h>
#include <string.h>

#include "server/cli/args.h"
#include "server/cli/args_config.h"
#include "server/config/environment.h"
#include "server/config/print.h"

struct names serve_flag_names(void)
{
    struct names flags = {.kind = "option", .are_flags = true};
    names_add(&flags, "print_config");
    for (size_t row = 0; row < key_count(); row++) {
        if (key_at(row)->kind == KEY_SWITCH)
            names_add(&flags, key_at(row)->name);
    }
    flags.switch_count = flags.count;
    names_add(&flags, "config");
    for (size_t row = 0; row < key_count(); row++) {
        if (key_at(row)->kind != KEY_SWITCH)
            names_add(&flags, key_at(row)->name);
    }
    return flags;
}

static enum status take_argument(void *context, const char *flag, const char *value,
                                 struct error *err)
{
    struct serve_args *parsed = context;
    if (!flag)
        return error_set(err, STATUS_INVALID_OPTION, "serve takes only options, not \"%.200s\"",
                         value);
    if (strcmp(flag, "print_config") == 0) {
        parsed->prints_config = true;
        return STATUS_OK;
    }
    struct names keys = key_names();
    size_t row;
    if (names_find(&keys, flag, &row, err))
        return err->status;
    if (key_at(row)->kind == KEY_SECRET)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "%s is not taken as a flag, which every user can see; set it in the file or "
            "as a variable, as in ONNXFUSE_TOKEN, or for tokens use --token-file",
            keys.items[row]);
    return settings_set(&parsed->settings, row, value ? value : "true", SOURCE_FLAG, err);
}

enum status serve_args_parse(char **args, struct serve_args *parsed, struct error *err)
{
    struct settings *settings = &parsed->settings;
    struct names flags = serve_flag_names();
    parsed->prints_config = false;
    if (settings_init(settings, err) || args_read_config(args, settings, err) ||
        settings_read_environment(settings, err) ||
        args_parse(args, &flags, take_argument, parsed, err))
        return err->status;
    if (!settings->config.data_dir)
        return error_set(err, STATUS_INVALID_OPTION,
                         "neither XDG_STATE_HOME nor HOME names a folder; give --data-dir DIR");
    return STATUS_OK;
}

void serve_args_print_flags(void)
{
    puts("  --config FILE            read settings and pass presets from FILE\n"
         "  --print-config           check and print the settings, and exit");
    struct settings defaults;
    if (settings_init(&defaults, &(struct error){0}) == STATUS_OK)
        settings_print_flags(&defaults.config);
    settings_fini(&defaults);
    puts(
        "\nDefaults are in brackets. --max-nodes overrides the variable ONNXFUSE_MAX_NODES, which\n"
        "overrides max_nodes in the file, and so on. ONNXFUSE_TOKEN and ONNXFUSE_READ_TOKEN\n"
        "set bearer tokens.");
}
