/* Starts and stops the HTTP service, which runs on threads of its own. */
#ifndef SERVER_HTTP_SERVICE_H
#define SERVER_HTTP_SERVICE_H

#include "server/http/listener.h"
#include "server/http/route.h"

struct service {
    struct address address; /* Where it really listens. */
    struct resources resources;
    struct MHD_Daemon *daemon;
};

MUST_CHECK enum status service_start(struct service *service, const struct config *config,
                                     struct error *err);

/* Closes every connection, which cancels its job, and waits for all threads. */
void service_stop(struct service *service);

#endif
