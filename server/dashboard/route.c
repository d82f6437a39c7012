/* Serves the dashboard's files. They hold no data, so they need no token. */
#include "server/http/route.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <string.h>

#include "server/base/embedded.h"

#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

#define TAG_SIZE sizeof "\"0123456789abcdef\""

static const char *media_type_of(const char *name)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < sizeof types / sizeof *types; i++) {
        if (strcmp(extension, types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

static bool make_tag(const struct embedded *file, char tag[TAG_SIZE])
{
    uint64_t digest[4];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, file->bytes, file->size, digest) < 0)
        return false;
    snprintf(tag, TAG_SIZE, "\"%016" PRIx64 "\"", digest[0]);
    return true;
}

static struct MHD_Response *respond_with(struct exchange *exchange, const char *name)
{
    const struct embedded *file = dashboard_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name) {
        problem_set(&exchange->problem, MHD_HTTP_NOT_FOUND, "not_found",
                    "the dashboard has no file %.200s", name);
        return NULL;
    }
    char tag[TAG_SIZE];
    if (!make_tag(file, tag))
        return NULL;
    const char *cached = exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH);
    if (cached && (strstr(cached, tag) || strcmp(cached, "*") == 0))
        exchange->http_status = MHD_HTTP_NOT_MODIFIED; /* The library leaves the body out. */
    struct MHD_Response *response =
        MHD_create_response_from_buffer(file->size, (void *)file->bytes, MHD_RESPMEM_PERSISTENT);
    response = response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type_of(name));
    response = response_with_header(response, MHD_HTTP_HEADER_ETAG, tag);
    response = response_with_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    return response_with_header(response, "Content-Security-Policy", POLICY);
}

static struct MHD_Response *respond_page(struct exchange *exchange)
{
    return respond_with(exchange, "index.html");
}

static struct MHD_Response *respond_file(struct exchange *exchange)
{
    return respond_with(exchange, exchange->file_name);
}

const struct route route_dashboard = {"GET", "/", .respond = respond_page};
const struct route route_static = {"GET", "/static/{file}", .respond = respond_file};
