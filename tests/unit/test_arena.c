#include <stdio.h>
#include <string.h>

#include "optimizer/base/table.h"
#include "tests/unit/support.h"

TestSuite(arena, .fini = free_arena, .timeout = 60);

static enum status try_allocating(size_t count, size_t size)
{
    if (setjmp(trap.jump))
        return trap.error.status;
    arena_alloc(&arena, count, size);
    return STATUS_OK;
}

Test(arena, raises_past_its_budget_and_on_overflow)
{
    budget.limit_bytes = (size_t)1 << 20;
    cr_assert_eq(try_allocating(1, 600000), STATUS_OK);
    cr_assert_eq(try_allocating(1, 600000), STATUS_LIMIT);
    cr_assert_not_null(strstr(trap.error.message, "1 MiB"));
    cr_assert_eq(try_allocating(SIZE_MAX / 2, 4), STATUS_LIMIT);
}

Test(arena, a_rewind_returns_the_budget_and_memory_comes_back_zeroed)
{
    budget.limit_bytes = (size_t)2 << 20;
    for (int round = 0; round < 20; round++) {
        struct arena_mark mark = arena_mark(&arena);
        for (int i = 0; i < 10; i++) {
            uint8_t *bytes = NEW(&arena, uint8_t, 100000);
            cr_assert(bytes[0] == 0 && bytes[99999] == 0);
            memset(bytes, 0xff, 100000);
        }
        arena_rewind(&arena, mark);
    }
}

Test(arena, a_table_finds_every_key_after_growing)
{
    struct table table = {.arena = &arena};
    for (int i = 0; i < 5000; i++) {
        char *key = arena_printf(&arena, "key %d", i);
        table_set_text(&table, key, key);
    }
    for (int i = 0; i < 5000; i++) {
        const char *key = arena_printf(&arena, "key %d", i);
        cr_assert_str_eq(table_get_text(&table, key), key);
    }
    cr_assert_null(table_get_text(&table, "key 5000"));
}
