/* One path-style request to S3, with Signature Version 4. */
#ifndef SERVER_NET_S3_REQUEST_H
#define SERVER_NET_S3_REQUEST_H

#include "server/net/s3/s3.h"

struct s3_parameter {
    const char *name, *value; /* One without a value is left out. */
};

struct s3_request {
    const struct s3_object *object;
    bool is_for_bucket;           /* The object's key is then not part of the path. */
    struct s3_parameter query[4]; /* Sorted by name, as the signature needs them. */
    struct net_request http;      /* Its method, headers and body. */
    uint64_t *budget_bytes;       /* If set, the answer is downloaded to `fd`. */

    struct net_response response;
    int fd;
    char code[64]; /* Of an error document, or empty. */
};

/* As net_call. The response needs net_response_fini in any case. */
MUST_CHECK enum status s3_send(struct s3_request *request, struct error *err);

#endif
