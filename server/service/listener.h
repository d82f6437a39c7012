/* The listening socket. Opening it ourselves gives a message that says why it could not be. */
#ifndef SERVER_SERVICE_LISTENER_H
#define SERVER_SERVICE_LISTENER_H

#include <stdbool.h>

#include "server/base/address.h"

/*
 * `bound` is numeric, and has the port that the system chose if 0 was asked for. With
 * `loopback_only`, any other address is refused before it is bound.
 */
MUST_CHECK enum status listener_open(const struct address *address, bool loopback_only, int *fd,
                                     struct address *bound, struct error *err);

#endif
