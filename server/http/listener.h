/* The listening socket. Opening it ourselves gives a message that says why it could not be. */
#ifndef SERVER_HTTP_LISTENER_H
#define SERVER_HTTP_LISTENER_H

#include <netdb.h>
#include <stdbool.h>

#include "optimizer/base/status.h"

struct address {
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
};

/* Takes HOST:PORT, with an IPv6 host in brackets. */
MUST_CHECK enum status address_parse(const char *text, struct address *address, struct error *err);

/*
 * `bound` is numeric, and has the port that the system chose if 0 was asked for. With
 * `loopback_only`, any other address is refused before it is bound.
 */
MUST_CHECK enum status listener_open(const struct address *address, bool loopback_only, int *fd,
                                     struct address *bound, struct error *err);

#endif
