/* One request and its answer on the wire: no redirect, no retry, no say in where it may go. */
#ifndef SERVER_NET_TRANSFER_H
#define SERVER_NET_TRANSFER_H

#include "server/net/client.h"
#include "server/net/partial.h"
#include "server/net/url.h"

struct transfer {
    const struct net_request *request;
    const struct url *url;
    bool is_home;
    struct partial *file;       /* Optional. It takes the body of a 2xx answer. */
    const char *range_lines[3]; /* The headers that ask for the file's next part. */
    uint64_t max_bytes;         /* Of the file, or of that body. */

    struct net_response *response; /* Empty at the start. */
};

MUST_CHECK enum status transfers_init(struct error *err);

/* STATUS_CANCELLED if nobody waits for the answer any more. */
MUST_CHECK enum status net_check_wanted(const struct net_request *request, struct error *err);

/* Succeeds if an answer came, whatever its status. */
MUST_CHECK enum status transfer_run(struct transfer *transfer, struct error *err);

/* Of an answer that is no success: whether it may pass. */
static inline enum status net_status_of(long http_status)
{
    bool may_pass = http_status == 408 || http_status == 429 || http_status / 100 == 5;
    return may_pass ? STATUS_UNREACHABLE : STATUS_UPSTREAM;
}

static inline const char *net_method(const struct net_request *request)
{
    return request->method ? request->method : "GET";
}

#endif
