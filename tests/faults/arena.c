/* Lets any use of an arena fail, where only those that need a new block would reach malloc. */
#include "optimizer/base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#include "tests/faults/faults.h"

static void raise_if_struck(struct arena *arena, const char *call)
{
    if (fault_strikes(FAULT_ARENA, call))
        trap_raise(arena->trap, STATUS_INTERNAL, "the machine is out of memory");
}

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        raise_if_struck(arena, #name);                                                             \
        return __real_##name arguments;                                                            \
    }

WRAP(arena_alloc, (struct arena * arena, size_t count, size_t size), (arena, count, size))
WRAP(arena_copy, (struct arena * arena, const void *items, size_t count, size_t size),
     (arena, items, count, size))
WRAP(arena_text, (struct arena * arena, const void *bytes, size_t length), (arena, bytes, length))
WRAP(arena_grow, (struct arena * arena, void *items, size_t count, size_t *capacity, size_t size),
     (arena, items, count, capacity, size))
WRAP(slab_take, (struct slab * slab, struct arena *arena, size_t size), (slab, arena, size))

char *__real_arena_printf(struct arena *arena, const char *format, ...);

char *__wrap_arena_printf(struct arena *arena, const char *format, ...)
{
    raise_if_struck(arena, "arena_printf");
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return __real_arena_printf(arena, "%s", text);
}
