/* --config FILE, which several commands take, and which is read before their other arguments. */
#ifndef SERVER_CLI_ARGS_CONFIG_H
#define SERVER_CLI_ARGS_CONFIG_H

#include "server/config/settings.h"

/* Removes the flag from `args` and reads its file, or else that of ONNXFUSE_CONFIG, or none. */
MUST_CHECK enum status args_read_config(char **args, struct settings *settings, struct error *err);

/* The same for a command that needs only the file's presets. */
MUST_CHECK enum status args_read_presets(char **args, struct error *err);

#endif
