#include <math.h>
#include <string.h>

#include "optimizer/base/dtype.h"
#include "optimizer/weights/formats.h"
#include "optimizer/weights/kernels.h"
#include "tests/unit/support.h"

TestSuite(half, .fini = free_arena);

/* Every sign, exponent and kept fraction, with the dropped bits at and around each tie. */
Test(half, both_paths_round_as_the_reference_does)
{
    static const uint32_t tails[] = {0, 1, 0x7ff, 0xfff, 0x1000, 0x1001, 0x1800, 0x1fff};
    static const float floors[] = {-INFINITY, -16384};
    for (uint32_t head = 0; head < 2U << 19; head++) {
        float floor = floors[head >> 19];
        float floats[8];
        uint16_t fast[8];
        uint16_t portable[8];
        for (size_t i = 0; i < 8; i++)
            memcpy(&floats[i], &(uint32_t){head << 13 | tails[i]}, 4);
        best_kernels()->halve(floats, (uint8_t *)fast, 8, floor);
        portable_kernels.halve(floats, (uint8_t *)portable, 8, floor);
        for (size_t i = 0; i < 8; i++) {
            uint16_t wanted = 0;
            dtype_store_real(DTYPE_F16, floats[i] < floor ? floor : floats[i], (uint8_t *)&wanted);
            if (isnan(floats[i]))
                wanted |= (uint16_t)(head & 0x1ff);
            if (fast[i] != wanted || portable[i] != wanted)
                cr_assert_fail("%a: %04x and %04x, not %04x", floats[i], fast[i], portable[i],
                               wanted);
        }
    }
}

#define MANY 40003
static float many[MANY];

Test(half, a_recipe_reads_from_any_byte)
{
    static uint16_t wanted[MANY];
    static uint8_t got[sizeof wanted];
    for (size_t i = 0; i < MANY; i++)
        many[i] = (float)draw(1 << 20) / 16 - 32768;
    portable_kernels.halve(many, (uint8_t *)wanted, MANY, -1000);
    struct blob blob;
    blob_encode(&arena, blob_of_bytes(many, sizeof many), &formats[FORMAT_FLOAT16], -1000, &blob);
    cr_assert_eq(blob.size, sizeof wanted);
    for (int turn = 0; turn < 200; turn++) {
        uint32_t offset = draw(sizeof wanted);
        uint32_t size = draw((uint32_t)sizeof wanted - offset + 1);
        blob_load(&trap, &blob, offset, got, size);
        cr_assert_arr_eq(got, (uint8_t *)wanted + offset, size);
    }
}

Test(half, a_span_finds_the_finite_extremes_anywhere)
{
    const float others[] = {1, NAN, -NAN, INFINITY, -INFINITY};
    struct blob blob = blob_of_bytes(many, sizeof many);
    for (uint32_t turn = 0; turn < 200; turn++) {
        uint32_t at = turn < 20 ? MANY - 3 - turn : draw(MANY - 2);
        for (size_t i = 0; i < MANY; i++)
            many[i] = (float)(i % 5) - 2;
        memcpy(many + at, (float[]){-7, others[turn % 5], 9}, 3 * sizeof(float));
        struct span span = blob_span(&arena, &blob);
        cr_assert(span.least == -7 && span.greatest == 9);
        cr_assert_eq(span.has_minus_infinity, turn % 5 == 4);
    }
}
