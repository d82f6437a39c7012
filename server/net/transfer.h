/* One request and its answer on the wire: no redirect, no retry, no say in where it may go. */
#ifndef SERVER_NET_TRANSFER_H
#define SERVER_NET_TRANSFER_H

#include "server/net/client.h"
#include "server/net/url.h"

struct transfer {
    const struct net_request *request;
    const struct url *url;
    bool is_home;
    int fd;             /* Takes the body of a 2xx answer, unless it is -1. */
    uint64_t max_bytes; /* Of that body. */

    struct net_response *response; /* Empty at the start. */
    uint64_t received_bytes;
};

MUST_CHECK enum status transfers_init(struct error *err);

/* STATUS_CANCELLED if nobody waits for the answer any more. */
MUST_CHECK enum status net_check_wanted(const struct net_request *request, struct error *err);

/* Succeeds if an answer came, whatever its status. */
MUST_CHECK enum status transfer_run(struct transfer *transfer, struct error *err);

static inline const char *net_method(const struct net_request *request)
{
    return request->method ? request->method : "GET";
}

#endif
