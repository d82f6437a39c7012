/* The options of a job as a command's flags. */
#ifndef SERVER_CLI_OPTION_FLAGS_H
#define SERVER_CLI_OPTION_FLAGS_H

#include "server/options/parser.h"

/* Starts zeroed. The caller finishes and releases the parser. */
struct option_flags {
    struct option_parser parser;
    const char *paths[OPTIONS_MAX]; /* Of the options that are files, by row. */
};

/* The command's own switches go into `names` before this, and its other flags after. */
void option_flags_add(struct names *names, enum option_place place);

/* As an argument_fn gets them. A value of @FILE is read from that file. */
MUST_CHECK enum status option_flags_take(struct option_flags *flags, const char *flag,
                                         const char *value, struct error *err);

/* NULL if that file is not given. */
const char *option_flags_path(const struct option_flags *flags, const char *name);

void option_flags_print(enum option_place place);

/* A line of help in the same columns, for a flag of the command's own. */
void flag_print(const char *flag, const char *help);

#endif
