/* What the other commands need of the service. A build without one has serve_absent.c instead. */
#ifndef SERVER_CLI_SERVE_H
#define SERVER_CLI_SERVE_H

#include "server/config/hook_rules.h"

/* For the rules just read from the file at `path`. */
MUST_CHECK enum status serve_check_rules(struct hook_rule *rules, const char *path,
                                         struct error *err);

#endif
