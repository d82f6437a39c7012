/* The lesser of two sizes or counts. */
#ifndef OPTIMIZER_BASE_SMALLER_H
#define OPTIMIZER_BASE_SMALLER_H

#include <stdint.h>

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
