#include "optimizer/base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES ((size_t)256 << 10)
#define SLAB_ITEMS ((size_t)128)
#define ALIGNMENT ((size_t)8)

/* A poisoned gap after each allocation lets the sanitizer see overruns inside a block. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define GAP_BYTES 16
#else
#define GAP_BYTES 0
#endif

struct arena_block {
    struct arena_block *earlier;
    size_t size;
    unsigned char bytes[];
};

void arena_init(struct arena *arena, struct trap *trap, struct budget *budget)
{
    *arena = (struct arena){.trap = trap, .budget = budget};
}

static void free_block(struct arena *arena, struct arena_block *block)
{
    arena->budget->used_bytes -= block->size;
    free(block);
}

void arena_fini(struct arena *arena)
{
    arena_rewind(arena, (struct arena_mark){0});
    if (arena->spare)
        free_block(arena, arena->spare);
    arena->spare = NULL;
}

static _Noreturn void raise_over_budget(struct arena *arena)
{
    trap_raise(arena->trap, STATUS_LIMIT,
               "the model's graph needs more than the %zu MiB of memory that one job may use",
               arena->budget->limit_bytes >> 20);
}

static struct arena_block *new_block(struct arena *arena, size_t size)
{
    struct budget *budget = arena->budget;
    if (size > budget->limit_bytes - budget->used_bytes)
        raise_over_budget(arena);
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        trap_raise(arena->trap, STATUS_INTERNAL, NO_MEMORY_MESSAGE);
    budget->used_bytes += size;
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return block;
}

static void add_block(struct arena *arena, size_t needed)
{
    struct arena_block *block = arena->spare;
    if (block && needed <= block->size)
        arena->spare = NULL;
    else
        block = new_block(arena, needed > BLOCK_BYTES ? needed : BLOCK_BYTES);
    block->earlier = arena->block;
    arena->block = block;
    arena->used = 0;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        raise_over_budget(arena);
    size_t padded = (bytes + GAP_BYTES + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (!arena->block || padded > arena->block->size - arena->used)
        add_block(arena, padded);
    void *memory = arena->block->bytes + arena->used;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memset(memory, 0, bytes);
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_text(struct arena *arena, const void *bytes, size_t length)
{
    char *text = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(text, bytes, length) : text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return arena_text(arena, text, strlen(text));
}

struct arena_mark arena_mark(const struct arena *arena)
{
    return (struct arena_mark){arena->block, arena->used};
}

void arena_rewind(struct arena *arena, struct arena_mark mark)
{
    size_t end = arena->used;
    while (arena->block != mark.block) {
        struct arena_block *block = arena->block;
        arena->block = block->earlier;
        end = arena->block ? arena->block->size : 0;
        if (arena->spare || block->size != BLOCK_BYTES) {
            free_block(arena, block);
        } else {
            ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
            arena->spare = block;
        }
    }
    arena->used = mark.used;
    if (arena->block)
        ASAN_POISON_MEMORY_REGION(arena->block->bytes + mark.used, end - mark.used);
}

void *slab_take(struct slab *slab, struct arena *arena, size_t size)
{
    /* One at a time under the sanitizer, so that each item has its gap. */
    size_t batch = GAP_BYTES ? 1 : SLAB_ITEMS;
    if (!slab->left)
        *slab = (struct slab){arena_alloc(arena, batch, size), batch};
    void *item = slab->next;
    slab->next += size;
    slab->left--;
    return item;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    *capacity = count ? count * 2 : 2;
    void *grown = arena_alloc(arena, *capacity, size);
    return count ? memcpy(grown, items, count * size) : grown;
}
