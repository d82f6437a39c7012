/* openapi.yaml, which the build compiles in. */
#ifndef SERVER_HTTP_OPENAPI_H
#define SERVER_HTTP_OPENAPI_H

#include <stddef.h>

extern const unsigned char openapi_bytes[];
extern const size_t openapi_size_bytes;

#endif
