/* The routes that describe the service. */
#include "server/base/embedded.h"
#include "server/http/route.h"
#include "server/options/catalogue.h"

static struct MHD_Response *respond_passes(struct exchange *exchange)
{
    (void)exchange;
    return response_from_json(catalogue_to_json(), MEDIA_JSON);
}

static struct MHD_Response *respond_health(struct exchange *exchange)
{
    (void)exchange;
    return response_from_json(json_pack("{ss ss}", "status", "ok", "version", ONNXFUSE_VERSION),
                              MEDIA_JSON);
}

static struct MHD_Response *respond_openapi(struct exchange *exchange)
{
    (void)exchange;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        contract_files->size, (void *)contract_files->bytes, MHD_RESPMEM_PERSISTENT);
    return response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/yaml");
}

const struct route route_passes = {"GET", "/passes", .respond = respond_passes};
const struct route route_health = {"GET", "/healthz", .respond = respond_health};
const struct route route_openapi = {"GET", "/openapi.yaml", .respond = respond_openapi};
