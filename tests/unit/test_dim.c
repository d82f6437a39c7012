#include "optimizer/ir/graph.h"
#include "optimizer/shape/dim.h"
#include "tests/unit/support.h"

static struct node branch_owner;
static struct graph outer;
static struct graph branch = {.owner = &branch_owner};
static struct dims *dims;
static struct dim batch, length, past;

static void set_up(void)
{
    branch_owner.graph = &outer;
    dims = dims_create(&arena);
    dims_enter(dims, &outer, true);
    batch = dim_symbol(dims, 1, LARGEST_DIM);
    length = dim_symbol(dims, 1, LARGEST_DIM);
    past = dim_symbol(dims, 0, LARGEST_DIM);
}

TestSuite(dim, .init = set_up, .fini = free_arena, .timeout = 60);

Test(dim, cancels_symbolic_factors)
{
    struct dim total = dim_add(past, length);
    struct dim count = dim_mul(dim_mul(batch, total), dim_of(64));
    cr_assert(dim_is(dim_div_floor(count, dim_mul(dim_mul(total, dim_of(16)), batch)), 4));
    cr_assert(!dim_is_known(dim_div_exact(count, length)));
}

Test(dim, a_clamped_slice_broadcasts_to_its_full_length)
{
    struct dim rows = dim_of(512);
    struct dim cut = dim_sub(dim_min(dim_add(past, length), rows), dim_min(past, rows));
    cr_assert(dim_at_least(cut, 0) && !dim_equal(cut, length));
    cr_assert(dim_equal(dim_broadcast(cut, length), length));
    /* At length 1 this one is empty, and so is the result. */
    cr_assert(!dim_equal(dim_broadcast(dim_sub(length, dim_of(1)), length), length));
}

Test(dim, an_equality_applies_to_what_was_computed_before)
{
    struct dim mask = dim_symbol(dims, 1, LARGEST_DIM);
    struct dim earlier = dim_mul(batch, dim_max(mask, dim_add(past, length)));
    dim_require_equal(dim_mul(batch, mask), dim_mul(batch, dim_add(past, length)));
    cr_assert(dim_equal(earlier, dim_mul(batch, mask)));
    cr_assert(dim_at_least(past, 0) && !dim_at_least(past, 1));
}

Test(dim, what_a_branch_teaches_stays_in_it)
{
    dims_enter(dims, &branch, true);
    dim_require_equal(length, dim_of(1));
    cr_assert(dim_is(length, 1));
    dims_enter(dims, &outer, false);
    cr_assert(!dim_is(length, 1));
    dim_require_equal(batch, dim_of(2));
    cr_assert(!dim_is(batch, 2));
}

Test(dim, an_overflow_is_unknown_and_equals_nothing)
{
    struct dim huge = dim_mul(dim_mul(batch, dim_of(INT64_MAX)), dim_of(2));
    cr_assert(!dim_is_known(huge) && !dim_equal(huge, huge) && !dim_at_least(huge, 0));
}

/* Applies one random operation both to dims and to the numbers that they stand for. */
static struct dim apply(struct dim a, struct dim b, int64_t *number, int64_t other)
{
    int64_t divisor = 1 + draw(6);
    switch (draw(6)) {
    case 0:
        *number += other;
        return dim_add(a, b);
    case 1:
        *number -= other;
        return dim_sub(a, b);
    case 2:
        *number *= divisor;
        return dim_mul(a, dim_of(divisor));
    case 3:
        *number = *number < other ? *number : other;
        return dim_min(a, b);
    case 4:
        *number = *number > other ? *number : other;
        return dim_max(a, b);
    default:
        *number = *number / divisor - (*number % divisor < 0);
        return dim_div_floor(a, dim_of(divisor));
    }
}

Test(dim, random_expressions_prove_only_what_is_true)
{
    enum { COUNT = 14 };
    for (int round = 0; round < 1500; round++) {
        set_up();
        int64_t numbers[COUNT] = {1 + draw(4), 1 + draw(9), draw(4), draw(9), -(int64_t)draw(4)};
        struct dim items[COUNT] = {batch, length, past, dim_of(numbers[3]), dim_of(numbers[4])};
        for (uint32_t i = 5; i < COUNT; i++) {
            uint32_t a = draw(i);
            uint32_t b = draw(i);
            numbers[i] = numbers[a];
            items[i] = apply(items[a], items[b], &numbers[i], numbers[b]);
        }
        bool sound = true;
        for (int i = 0; i < COUNT * COUNT; i++)
            sound &= !dim_at_most(items[i / COUNT], items[i % COUNT]) ||
                     numbers[i / COUNT] <= numbers[i % COUNT];
        for (int i = 0; i < 3; i++)
            dim_require_equal(items[i], dim_of(numbers[i]));
        for (int i = 0; i < COUNT; i++)
            sound &= !dim_is_known(items[i]) || dim_is(items[i], numbers[i]);
        if (!sound)
            cr_assert_fail("round %d", round);
    }
}
