/* Settings from the ONNXFUSE_* variables, and defaults from the AWS_* ones. */
#ifndef SERVER_CONFIG_ENVIRONMENT_H
#define SERVER_CONFIG_ENVIRONMENT_H

#include "server/config/settings.h"

/* An empty variable counts as not set. */
MUST_CHECK enum status settings_read_environment(struct settings *settings, struct error *err);

/* Where a variable's value starts and how long it is, without last blanks and enclosing quotes. */
const char *environment_bare(const char *value, size_t *length);

/* The file that ONNXFUSE_CONFIG names, or NULL. */
const char *environment_config_path(void);

#endif
