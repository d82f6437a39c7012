/* Outgoing HTTP requests. They block, so they are not for the pool's threads. */
#ifndef SERVER_NET_CLIENT_H
#define SERVER_NET_CLIENT_H

#include <stdatomic.h>

#include <jansson.h>

#include "optimizer/base/status.h"
#include "server/config/config.h"

struct net_request {
    const struct config *config;
    const atomic_bool *cancel; /* Optional. */
    const int *client_socket;  /* Optional. It cancels too, if its peer hangs up. */
    const char *method;        /* NULL for GET. Only a GET follows redirects. */
    const char *url;

    /*
     * A URL from the configuration, such as mlflow_url, or NULL. Its origin may be reached beside
     * those in allowed_origins, and is the only one that gets the credentials.
     */
    const char *home;
    const char *const *credentials; /* Optional "Name: value" lines, ending with NULL, */
    const char *const *headers;     /* as are these. */

    /* Optional. Before each try it may rewrite `credentials`. Its failure ends the tries. */
    enum status (*authorize)(void *context, struct error *err);
    void *context;

    struct net_quota *quota; /* Optional: the rate limit of `home`. */

    /* The body: `size` bytes from `bytes` or, if has_file, from `fd` at `offset`. */
    const void *bytes;
    bool has_file;
    int fd;
    uint64_t offset, size;

    bool is_single;   /* No retry, for a request that must not arrive twice. */
    int64_t limit_ms; /* Optional: the time that one try may take, however lively it is. */
    bool is_direct;   /* Never through outgoing_proxy. */
    bool is_private;  /* No redirect is followed, and no message quotes the path. */

    /* For downloads. */
    bool is_checked;      /* The caller checks the file's hash, so it resumes without an ETag. */
    uint64_t range_bytes; /* Optional, with is_checked: the most that one request asks for. */
};

struct net_response {
    long http_status;
    char *body; /* Ends with a NUL. After a download, only that of a failure. */
    size_t size;
    json_t *headers;       /* By name in lower case. */
    int64_t retry_after_s; /* Or 0. */
};

/* Refuses a setting that cannot be a request's `home`. `text` is NULL if it is not set. */
MUST_CHECK enum status net_check_home(const char *key, const char *text, struct error *err);

/* Before any thread starts. It also checks the settings that all requests share. */
MUST_CHECK enum status net_init(const struct config *config, struct error *err);

/* STATUS_OFF_LIMITS unless a request without a home may go there. */
MUST_CHECK enum status net_check_url(const struct config *config, const char *url,
                                     struct error *err);

/*
 * Succeeds on a 2xx answer of up to 16 MiB. What may pass (no connection, silence, 408, 429, 5xx)
 * is retried a few times and then gives STATUS_UNREACHABLE; any other answer gives STATUS_UPSTREAM.
 * The response is filled as far as there was one, and needs net_response_fini in any case.
 * No message quotes a URL's query or user.
 */
MUST_CHECK enum status net_call(const struct net_request *request, struct net_response *response,
                                struct error *err);

/*
 * The same, into a new nameless file in the data directory. Its size is taken from *budget_bytes,
 * and a larger one gives STATUS_LIMIT. `fd` is -1 after a failure. A retry resumes where the last
 * try was cut, if the file is known to be the same.
 */
MUST_CHECK enum status net_download(const struct net_request *request, uint64_t *budget_bytes,
                                    int *fd, struct net_response *response, struct error *err);

void net_response_fini(struct net_response *response);

/* Takes a name in lower case. Empty if there is no such header. */
const char *net_header(const struct net_response *response, const char *name);

/* Sleeps, unless the request is cancelled. */
MUST_CHECK enum status net_pause(int64_t gap_ms, const struct net_request *request,
                                 struct error *err);

/* Percent-encodes all but unreserved characters and, if asked, slashes. NULL when out of memory. */
char *net_escape(const char *text, bool keeps_slashes);

#endif
