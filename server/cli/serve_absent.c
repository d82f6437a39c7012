/* Stands in for serve.c in the command that the Python package has. */
#include "server/cli/command.h"
#include "server/cli/serve.h"

/* Only the service acts on rules. */
enum status serve_check_rules(struct hook_rule *rules, const char *path, struct error *err)
{
    (void)rules;
    (void)path;
    (void)err;
    return STATUS_OK;
}

static enum outcome run(char **args, struct error *err)
{
    (void)args;
    error_set(err, STATUS_INVALID_OPTION,
              "this build has no service; the Debian package, the image and `make run` have one");
    return OUTCOME_WRONG_USAGE;
}

const struct command command_serve = {
    .name = "serve",
    .synopsis = "serve",
    .summary = "Not in this build: the Debian package and the image have the HTTP service.",
    .run = run,
};
