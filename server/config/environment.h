/* Settings from the ONNXFUSE_* variables. */
#ifndef SERVER_CONFIG_ENVIRONMENT_H
#define SERVER_CONFIG_ENVIRONMENT_H

#include "server/config/settings.h"

/* An empty variable counts as not set. */
MUST_CHECK enum status settings_read_environment(struct settings *settings, struct error *err);

/* The file that ONNXFUSE_CONFIG names, or NULL. */
const char *environment_config_path(void);

#endif
