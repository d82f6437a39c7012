/* Finds the route of a request. */
#ifndef SERVER_SERVICE_ROUTER_H
#define SERVER_SERVICE_ROUTER_H

#include "server/http/route.h"

/* Sets the exchange's route, or else its problem. */
void router_find(struct exchange *exchange, const char *method, const char *path);

#endif
