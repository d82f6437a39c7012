#include "server/service/cors.h"

#include "server/access/sites.h"

#define ALLOWED_HEADERS                                                                            \
    "Accept, Authorization, Content-Type, Idempotency-Key, If-Range, Last-Event-ID, Range, "       \
    "X-Request-Id"
#define EXPOSED_HEADERS                                                                            \
    "Accept-Ranges, Content-Disposition, Content-Range, ETag, Location, Retry-After, "             \
    "X-Fusion-Counts, X-Job-Id, X-Request-Id, X-Verification"

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

/* The origin is sent back, and with "*" in the list it could be any bytes. */
static const char *listed_origin(const struct exchange *exchange)
{
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    bool is_listed =
        origin && is_visible_ascii(origin) && origin_is_listed(exchange->resources->config, origin);
    return is_listed ? origin : NULL;
}

struct MHD_Response *cors_add_headers(const struct exchange *exchange,
                                      struct MHD_Response *response)
{
    if (exchange->resources->config->cors_origins.count == 0)
        return response;
    response = response_with_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ORIGIN);
    const char *origin = listed_origin(exchange);
    if (!origin)
        return response;
    response = response_with_header(response, "Access-Control-Allow-Origin", origin);
    return response_with_header(response, "Access-Control-Expose-Headers", EXPOSED_HEADERS);
}

static struct MHD_Response *respond_preflight(struct exchange *exchange)
{
    if (!listed_origin(exchange)) {
        problem_set(&exchange->problem, MHD_HTTP_FORBIDDEN, "forbidden",
                    "the origin %.200s is not in cors_origins",
                    exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN));
        return NULL;
    }
    exchange->http_status = MHD_HTTP_NO_CONTENT;
    struct MHD_Response *response = MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    response = response_with_header(response, "Access-Control-Allow-Methods", exchange->allowed);
    response = response_with_header(response, "Access-Control-Allow-Headers", ALLOWED_HEADERS);
    return response_with_header(response, "Access-Control-Max-Age", "600");
}

const struct route route_preflight = {"OPTIONS", "*", .respond = respond_preflight};
