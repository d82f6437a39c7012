/* POST /hooks/NAME. Each has a secret of its own, and takes no token. */
#ifndef SERVER_HTTP_ROUTES_HOOKS_H
#define SERVER_HTTP_ROUTES_HOOKS_H

#include "server/http/route.h"

extern const struct route *const hook_routes[]; /* It ends with NULL. */

bool route_is_hook(const struct route *route);

/* Refuses a configuration that turns a hook on without all that it needs. */
MUST_CHECK enum status hooks_check_config(const struct config *config, struct error *err);

#endif
