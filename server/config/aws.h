/* Defaults for the s3_* settings from the variables that AWS's own clients read. */
#ifndef SERVER_CONFIG_AWS_H
#define SERVER_CONFIG_AWS_H

#include "server/config/settings.h"

/* Which of them apply depends on other settings, so each call replaces what the last one set. */
MUST_CHECK enum status settings_derive_from_aws(struct settings *settings, struct error *err);

#endif
