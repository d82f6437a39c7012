/* The arguments of onnxfuse optimize. */
#ifndef SERVER_CLI_OPTIMIZE_ARGS_H
#define SERVER_CLI_OPTIMIZE_ARGS_H

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"
#include "server/options/table.h"

struct optimize_args {
    const char *input;
    const char *output;             /* NULL for a dry run. */
    const char *report;             /* NULL if none is wanted. */
    const char *paths[OPTIONS_MAX]; /* Of the options that are files, by row; else NULL. */
    struct options options;
    bool as_json, is_quiet, is_dry;
};

MUST_CHECK enum status optimize_args_parse(char **args, struct optimize_args *parsed,
                                           struct error *err);

/* Whether the model or the report goes there. */
bool optimize_args_take_stdout(const struct optimize_args *parsed);

struct names optimize_flag_names(void);
void optimize_args_print_flags(void);

#endif
