/* A registry's own words for why it has refused a request. */
#ifndef SERVER_SOURCES_REFUSAL_H
#define SERVER_SOURCES_REFUSAL_H

#include "server/net/client.h"

/*
 * Adds them to the error of a failed request, if the response has any. Only for a configured
 * server: a client who names a URL is not to read what that server says to us.
 */
void refusal_quote(const struct net_response *response, struct error *err);

#endif
