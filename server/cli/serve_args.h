/* The settings of `onnxfuse serve`: the file, then the environment, then the flags. */
#ifndef SERVER_CLI_SERVE_ARGS_H
#define SERVER_CLI_SERVE_ARGS_H

#include "server/config/settings.h"

struct serve_args {
    struct settings settings;
    bool prints_config;
};

/* Call settings_fini even if it fails. */
MUST_CHECK enum status serve_args_parse(char **args, struct serve_args *parsed, struct error *err);

struct names serve_flag_names(void);
void serve_args_print_flags(void);

#endif
