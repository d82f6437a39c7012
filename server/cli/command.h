/* The commands of the program. */
#ifndef SERVER_CLI_COMMAND_H
#define SERVER_CLI_COMMAND_H

#include "server/options/names.h"

enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_FAILED = 1,
    OUTCOME_WRONG_USAGE = 2,
    OUTCOME_UNDECIDED = 3
};

struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    void (*print_flags)(void);        /* Optional. */
    struct names (*flag_names)(void); /* Optional, for a shell to complete. */
    /* `args` follow the command's name and end in NULL. The outcome is the exit status. */
    enum outcome (*run)(char **args, struct error *err);
};

extern const struct command command_serve;
extern const struct command command_optimize;
extern const struct command command_verify;
extern const struct command command_inspect;
extern const struct command command_passes;
extern const struct command command_completion;

/* main.c has the list. */
struct names command_names(void);
const struct command *command_at(size_t index);

#endif
