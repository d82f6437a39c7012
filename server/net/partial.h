/* A download's file, which may take several answers to fill, all of one version. */
#ifndef SERVER_NET_PARTIAL_H
#define SERVER_NET_PARTIAL_H

#include "server/net/client.h"
#include "server/net/url.h"

struct partial {
    const struct net_request *request;
    int fd;
    uint64_t size_bytes;  /* So far. */
    uint64_t total_bytes; /* Or 0 while no answer has told. */
    uint64_t asked_end;   /* Of the range under way: UINT64_MAX if open, 0 if there is none. */
    bool is_whole;

    /* The version. An ETag tells versions apart at one address only. */
    char etag[256], label[URL_LABEL_SIZE];
    char range_line[64], condition_line[288];
};

/* Before each try. It drops what cannot be resumed, and gives the headers that ask for the rest. */
MUST_CHECK enum status partial_ask(struct partial *partial, const char *lines[static 3],
                                   struct error *err);

/* Before the body of a 2xx answer. STATUS_UNREACHABLE if the next try must start from nothing. */
MUST_CHECK enum status partial_accept(struct partial *partial, const struct url *url,
                                      const struct net_response *response, struct error *err);

MUST_CHECK enum status partial_append(struct partial *partial, const char *bytes, size_t size,
                                      struct error *err);

/* After any answer that arrived whole. It fails as partial_accept does, or if bytes are missing. */
MUST_CHECK enum status partial_conclude(struct partial *partial, long http_status,
                                        struct error *err);

#endif
