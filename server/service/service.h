/* Starts and stops the HTTP service, which runs on threads of its own. */
#ifndef SERVER_SERVICE_SERVICE_H
#define SERVER_SERVICE_SERVICE_H

#include "server/access/tls.h"
#include "server/http/route.h"
#include "server/http/routes/gate.h"
#include "server/service/listener.h"
#include "server/service/watchdog.h"

struct service {
    struct address address; /* Where it really listens. */
    struct resources resources;
    struct pool *pool;
    struct gate gate;
    struct tls tls;
    struct watchdog *watchdog;
    struct MHD_Daemon *daemon;
};

MUST_CHECK enum status service_start(struct service *service, const struct config *config,
                                     struct error *err);

/* Refuses new work from now on, and lets running work go on. */
void service_close(struct service *service);

/* Whether a request or a stored job is under way. */
bool service_is_busy(struct service *service);

/* Closes every connection, which cancels its job, and waits for all threads. */
void service_stop(struct service *service);

#endif
