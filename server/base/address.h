/* Where the service listens, as a person types it. */
#ifndef SERVER_BASE_ADDRESS_H
#define SERVER_BASE_ADDRESS_H

#include <netdb.h>

#include "optimizer/base/status.h"

struct address {
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
};

/* Takes HOST:PORT, with an IPv6 host in brackets. */
MUST_CHECK enum status address_parse(const char *text, struct address *address, struct error *err);

#endif
