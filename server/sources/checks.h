/* Holds the configuration against the sources, of which config/ knows nothing. */
#ifndef SERVER_SOURCES_CHECKS_H
#define SERVER_SOURCES_CHECKS_H

#include "server/config/hook_rules.h"

/* For the rules just read from the file at `path`. It spells each one's hook as its source does. */
MUST_CHECK enum status sources_check_rules(struct hook_rule *rules, const char *path,
                                           struct error *err);

/* For the start. It also refuses a hook that is on without all that it needs. */
MUST_CHECK enum status sources_check_settings(const struct config *config, struct error *err);

#endif
