/* An arena for tests of the core. Nothing in them is expected to raise. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

#include <criterion/criterion.h>
#include <stdint.h>

#include "optimizer/base/arena.h"

static struct trap trap;
static struct budget budget = {.limit_bytes = (size_t)1 << 28};
static struct arena arena = {.trap = &trap, .budget = &budget};

static inline void free_arena(void)
{
    arena_fini(&arena);
}

/* A number below `bound` from a fixed sequence, so that a failure repeats. */
static inline uint32_t draw(uint32_t bound)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(state >> 33) % bound;
}

#endif
