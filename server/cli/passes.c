/* onnxfuse passes: the catalogue as a table. */
#include <stdio.h>

#include "optimizer/api/options.h"
#include "server/cli/command.h"
#include "server/cli/summary.h"
#include "server/options/presets.h"

static const char *availability(const struct pass_info *pass, enum target target)
{
    if (!(pass->usable_on & TARGET_BIT(target)))
        return "-";
    return pass->default_on & TARGET_BIT(target) ? "on" : "off";
}

/* One that varies with the target is shown as a difference from "default". */
static void print_preset(size_t index, int width)
{
    uint64_t on_cpu = preset_passes(index, TARGET_CPU);
    bool follows_target = false;
    uint64_t added = 0;
    uint64_t removed = 0;
    for (int i = 0; i < TARGET_COUNT; i++) {
        uint64_t passes = preset_passes(index, (enum target)i);
        follows_target |= passes != on_cpu;
        added |= passes & ~pass_defaults((enum target)i);
        removed |= pass_defaults((enum target)i) & ~passes;
    }
    printf("%-*s %s", width, preset_name(index), follows_target ? " default" : "");
    for (size_t i = 0; i < pass_count(); i++) {
        if ((follows_target ? added : on_cpu) & PASS_BIT(i))
            printf(" %s", pass_at(i)->name);
        else if (follows_target && (removed & PASS_BIT(i)))
            printf(" -%s", pass_at(i)->name);
    }
    for (size_t row = 0; row < option_count(); row++) {
        if (*preset_value(index, row))
            printf(" %s=%s", option_at(row)->name, preset_value(index, row));
    }
    putchar('\n');
}

static enum outcome run(char **args, struct error *err)
{
    if (*args) {
        error_set(err, STATUS_INVALID_OPTION, "passes takes no arguments");
        return OUTCOME_WRONG_USAGE;
    }
    int width = summary_name_width(UINT64_MAX);
    printf("%-*s  ", width, "pass");
    for (int target = 0; target < TARGET_COUNT; target++)
        printf("%-6s", target_name((enum target)target));
    puts("what it does");

    for (size_t i = 0; i < pass_count(); i++) {
        const struct pass_info *pass = pass_at(i);
        printf("%-*s  ", width, pass->name);
        for (int target = 0; target < TARGET_COUNT; target++)
            printf("%-6s", availability(pass, (enum target)target));
        printf("%s%s\n", pass->summary, pass->lossy ? " (lossy)" : "");
    }
    puts("\non: runs by default    off: runs when named    -: the target cannot use it");

    printf("\n%-*s  stands for\n", width, "preset");
    for (size_t i = 0; i < preset_count(); i++)
        print_preset(i, width);
    return OUTCOME_DONE;
}

const struct command command_passes = {
    .name = "passes",
    .synopsis = "passes [--config FILE]",
    .summary = "List the passes, in the order in which they run, and the presets.",
    .run = run,
};
