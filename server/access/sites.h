/* Which Host and Origin headers are the service's own. */
#ifndef SERVER_ACCESS_SITES_H
#define SERVER_ACCESS_SITES_H

#include "server/config/config.h"

/* False for a name that a stranger's DNS may have pointed at this machine. */
bool host_is_allowed(const struct config *config, const char *host);

bool origin_is_listed(const struct config *config, const char *origin);

/* Whether the page came from this service. `host` may be NULL. */
bool origin_is_own(const char *origin, const char *host);

#endif
