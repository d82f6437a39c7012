/* Memory with one lifetime and a byte budget. Running out raises, so no caller sees NULL. */
#ifndef OPTIMIZER_BASE_ARENA_H
#define OPTIMIZER_BASE_ARENA_H

#include <stddef.h>

#include "optimizer/base/trap.h"

struct arena_block;

/* Shared by the arenas of one job. */
struct budget {
    size_t used_bytes, limit_bytes;
};

struct arena {
    struct trap *trap;
    struct budget *budget;
    struct arena_block *block; /* The one being filled; it links to the earlier ones. */
    struct arena_block *spare; /* Kept by a rewind, so that scratch use does not call malloc. */
    size_t used;
};

struct arena_mark {
    struct arena_block *block;
    size_t used;
};

void arena_init(struct arena *arena, struct trap *trap, struct budget *budget);
void arena_fini(struct arena *arena);

/* Zeroed, and aligned for pointers, int64_t and double. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena_text(struct arena *arena, const void *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

struct arena_mark arena_mark(const struct arena *arena);
void arena_rewind(struct arena *arena, struct arena_mark mark);

#define NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* Keeps items of one size side by side, so that a walk over them stays in cache. Starts zeroed. */
struct slab {
    unsigned char *next;
    size_t left;
};

void *slab_take(struct slab *slab, struct arena *arena, size_t size)
    __attribute__((returns_nonnull));

/* A growing array. Its items move when it grows. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size);

/* Appends a zeroed item and yields its address. */
#define LIST_PUSH(arena, list)                                                                     \
    ((list)->items = arena_grow(arena, (list)->items, (list)->count, &(list)->capacity,            \
                                sizeof(__typeof__((list)->items[0]))),                             \
     &(list)->items[(list)->count++])

#endif
