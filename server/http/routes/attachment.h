/* Names a download after the model that it was made from. */
#ifndef SERVER_HTTP_ROUTES_ATTACHMENT_H
#define SERVER_HTTP_ROUTES_ATTACHMENT_H

#include <microhttpd.h>
#include <stdbool.h>

/* "dir/bert.onnx" gives "bert.fused.onnx". `model_name` may be empty, or hold any bytes. */
struct MHD_Response *response_as_attachment(struct MHD_Response *response, const char *model_name,
                                            bool is_tar);

#endif
