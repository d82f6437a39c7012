/* What a server has said of its rate limit. All threads share it, so one refusal holds them all. */
#ifndef SERVER_NET_QUOTA_H
#define SERVER_NET_QUOTA_H

#include "server/net/client.h"

struct net_quota {
    _Atomic int64_t reopens_ms; /* By monotonic_ms. */
};

/* Reads the RateLimit header of any answer, and the Retry-After of a 429. */
void quota_note(struct net_quota *quota, const struct net_response *response);

/* How long no request may be sent. Not positive if one may go now. */
int64_t quota_wait_ms(struct net_quota *quota);

#endif
