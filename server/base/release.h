/* A release of ONNX Runtime as text. */
#ifndef SERVER_BASE_RELEASE_H
#define SERVER_BASE_RELEASE_H

#include "optimizer/api/options.h"

/*
 * Reads up to three numbers with dots between them, after an optional v, and moves `text` past
 * them. Those left out are 0. Returns how many there were; 0 if none, or if one is above 999.
 */
size_t release_scan(const char **text, unsigned *release);

struct release_name {
    char text[16];
};

/* "1.20.1", or "1.17" for 1.17.0. */
struct release_name release_name(unsigned release);

#endif
