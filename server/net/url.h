/* URLs as libcurl reads them, so that what is checked is what is requested. */
#ifndef SERVER_NET_URL_H
#define SERVER_NET_URL_H

#include <curl/curl.h>

#include "optimizer/base/status.h"
#include "server/config/config.h"

#define URL_MAX_BYTES 8192
#define URL_LABEL_SIZE 400

struct url {
    CURLU *parsed;
    char origin[288];      /* SCHEME://HOST, and :PORT unless that is the scheme's own. */
    const char *authority; /* In `origin`, after the slashes. */
    char *path;
    char label[URL_LABEL_SIZE]; /* For people: no user, no query, and cut if it is long. */
};

/* STATUS_OFF_LIMITS for all but an http or https URL. It needs url_fini in any case. */
MUST_CHECK enum status url_init(struct url *url, const char *text, struct error *err);
void url_fini(struct url *url);

/* Whether a request for the label is the same as one for the URL. */
bool url_label_is_whole(const struct url *url);

/* STATUS_OFF_LIMITS unless one of allowed_origins covers it. */
MUST_CHECK enum status url_check_allowed(const struct url *url, const struct config *config,
                                         struct error *err);

/* Whether it is well formed as an item of allowed_origins. */
bool url_is_origin_pattern(const char *pattern);

#endif
