/*
 * When an allocation fails, jansson's parser drops a character and goes on, or reports bad syntax.
 * So it works in an arena, whose failure jumps out of it, and the result is then copied to the
 * heap.
 */
#include "server/base/json_parse.h"

#include <stdbool.h>
#include <stdlib.h>

#include "optimizer/base/arena.h"

static _Thread_local struct arena *parser_arena;

static void *allocate(size_t size)
{
    return parser_arena ? arena_alloc(parser_arena, size, 1) : malloc(size);
}

static void release(void *memory)
{
    if (!parser_arena)
        free(memory);
}

/* Before any thread exists. */
__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, release);
}

static bool parse_draft(struct trap *trap, const char *text, size_t size, size_t flags,
                        json_t **draft, json_error_t *flaw)
{
    if (setjmp(trap->jump))
        return false;
    *draft = json_loadb(text, size, flags, flaw);
    return true;
}

enum status json_parse(const char *text, size_t size, size_t flags, json_t **json,
                       json_error_t *flaw, struct error *err)
{
    struct trap trap = {0};
    struct budget budget = {.limit_bytes = SIZE_MAX};
    struct arena arena;
    json_t *draft = NULL;
    arena_init(&arena, &trap, &budget);
    parser_arena = &arena;
    bool has_ended = parse_draft(&trap, text, size, flags, &draft, flaw);
    parser_arena = NULL;
    *json = json_deep_copy(draft);
    arena_fini(&arena);
    return has_ended && (*json || !draft) ? STATUS_OK : error_no_memory(err);
}
