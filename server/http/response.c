#include "server/http/response.h"

#include <stdlib.h>

#include "server/base/json_print.h"

struct MHD_Response *response_from_json(json_t *json, const char *media_type)
{
    size_t size;
    char *text = json_print_take(json, &size);
    if (!text)
        return NULL;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(text);
    return response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
}

struct MHD_Response *response_with_header(struct MHD_Response *response, const char *name,
                                          const char *value)
{
    if (!response || (value && MHD_add_response_header(response, name, value) == MHD_YES))
        return response;
    MHD_destroy_response(response);
    return NULL;
}
