/* Files that the build puts into the program. See server/embed.cmake. */
#ifndef SERVER_BASE_EMBEDDED_H
#define SERVER_BASE_EMBEDDED_H

#include <stddef.h>

struct embedded {
    const char *name; /* NULL at the end of a list. */
    const unsigned char *bytes;
    size_t size;
};

extern const struct embedded contract_files[]; /* openapi.yaml alone */
extern const struct embedded dashboard_files[];

#endif
