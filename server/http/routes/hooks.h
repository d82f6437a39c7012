/* POST /hooks/NAME. Each has a secret of its own, and takes no token. */
#ifndef SERVER_HTTP_ROUTES_HOOKS_H
#define SERVER_HTTP_ROUTES_HOOKS_H

#include "server/http/route.h"

/* NULL unless the path is that of a hook. */
const struct route *hook_route_at(const char *path);

bool route_is_hook(const struct route *route);

#endif
