/*
 * A streaming parser of multipart/form-data (RFC 7578) that does not copy a part's content.
 * libmicrohttpd's own silently drops parts whose name is not quoted, which is how .NET sends them.
 */
#ifndef SERVER_HTTP_UPLOAD_MULTIPART_H
#define SERVER_HTTP_UPLOAD_MULTIPART_H

#include <stdbool.h>
#include <stddef.h>

#include "optimizer/base/status.h"

#define MULTIPART_BOUNDARY_MAX_BYTES 200
#define MULTIPART_HEADERS_MAX_BYTES 4096

struct multipart_handler {
    /* `file_name` is empty if the part has none. Both strings last only for the call. */
    enum status (*begin)(void *context, const char *name, const char *file_name, struct error *err);
    enum status (*content)(void *context, const char *bytes, size_t size, struct error *err);
    enum status (*end)(void *context, struct error *err);
};

enum multipart_state {
    MULTIPART_PREAMBLE,
    MULTIPART_AFTER_BOUNDARY,
    MULTIPART_HEADERS,
    MULTIPART_CONTENT,
    MULTIPART_EPILOGUE,
};

struct multipart {
    const struct multipart_handler *handler;
    void *context;
    enum multipart_state state;
    size_t parts;
    char delimiter[sizeof "\r\n--" + MULTIPART_BOUNDARY_MAX_BYTES];
    size_t delimiter_size;
    size_t held;                                /* The input so far ends in this much of it. */
    char text[MULTIPART_HEADERS_MAX_BYTES + 1]; /* What has followed it, up to the content. */
    size_t text_size;
};

MUST_CHECK enum status multipart_init(struct multipart *parser, const char *content_type,
                                      const struct multipart_handler *handler, void *context,
                                      struct error *err);

/* Takes the body in pieces of any size. Not to be called again after an error. */
MUST_CHECK enum status multipart_feed(struct multipart *parser, const char *bytes, size_t size,
                                      struct error *err);

/* Fails if the body was cut short. */
MUST_CHECK enum status multipart_finish(const struct multipart *parser, struct error *err);

#endif
