#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "optimizer/base/dtype.h"
#include "optimizer/ops/op.h"

Test(dtype, every_16_bit_float_survives_a_round_trip)
{
    const enum dtype types[] = {DTYPE_F16, DTYPE_BF16};
    for (uint32_t i = 0; i < 2 << 16; i++) {
        uint8_t bytes[2] = {(uint8_t)i, (uint8_t)(i >> 8)};
        uint8_t again[2];
        double real = dtype_load_real(types[i >> 16], bytes);
        dtype_store_real(types[i >> 16], real, again);
        if (!isnan(real) && memcmp(bytes, again, 2) != 0)
            cr_assert_fail("%s %04x", dtype_name(types[i >> 16]), i & 0xffff);
    }
}

Test(dtype, rounds_to_nearest_with_ties_to_even)
{
    cr_assert_eq(dtype_round(DTYPE_F16, 1.702), 1.7021484375);
    cr_assert_eq(dtype_round(DTYPE_F16, 2049), 2048);
    cr_assert_eq(dtype_round(DTYPE_F16, 2051), 2052);
    cr_assert_eq(dtype_round(DTYPE_F16, 65519), 65504);
    cr_assert(isinf(dtype_round(DTYPE_F16, 65520)));
    cr_assert_eq(dtype_round(DTYPE_F16, 1e-12), 0);
    cr_assert_eq(dtype_round(DTYPE_F32, 0.1), (double)0.1F);
}

Test(dtype, knows_which_casts_lose_nothing)
{
    cr_assert(dtype_holds(DTYPE_F32, DTYPE_F16) && dtype_holds(DTYPE_F16, DTYPE_BOOL));
    cr_assert(dtype_holds(DTYPE_I16, DTYPE_U8) && dtype_holds(DTYPE_F64, DTYPE_I32));
    cr_assert(!dtype_holds(DTYPE_BF16, DTYPE_F16) && !dtype_holds(DTYPE_F16, DTYPE_BF16));
    cr_assert(!dtype_holds(DTYPE_F32, DTYPE_I32) && !dtype_holds(DTYPE_U32, DTYPE_I8));
    cr_assert(!dtype_holds(DTYPE_UNKNOWN, DTYPE_UNKNOWN) && !dtype_holds(DTYPE_BOOL, DTYPE_U8));
}

/* The look-up is a binary search, which a row out of order would silently break. */
Test(op, every_row_of_the_table_is_found)
{
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++)
        cr_assert_eq(op_find(op_is_microsoft(op) ? MICROSOFT_DOMAIN : "", op_type(op)), op, "%s",
                     op_type(op));
    cr_assert_eq(op_find("custom", "Erf"), OP_UNKNOWN);
}
