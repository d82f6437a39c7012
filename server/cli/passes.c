/* onnxfuse passes: the catalogue as a table. */
#include <stdio.h>

#include "optimizer/options.h"
#include "server/cli/command.h"
#include "server/cli/summary.h"

static const char *availability(const struct pass_info *pass, enum target target)
{
    if (!(pass->usable_on & TARGET_BIT(target)))
        return "-";
    return pass->default_on & TARGET_BIT(target) ? "on" : "off";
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
    return OUTCOME_DONE;
}

const struct command command_passes = {
    .name = "passes",
    .synopsis = "passes",
    .summary = "List the passes, in the order in which they run.",
    .run = run,
};
