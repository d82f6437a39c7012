#include "optimizer/base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are copied as they are stored");

enum dtype dtype_from_code(int64_t code)
{
    return code > 0 && code < DTYPE_COUNT ? (enum dtype)code : DTYPE_UNKNOWN;
}

const char *dtype_name(enum dtype dtype)
{
    static const char *const labels[] = {
#define X(name, label, bits) label,
        DTYPE_TABLE(X)
#undef X
    };
    return labels[dtype];
}

unsigned dtype_bits(enum dtype dtype)
{
    static const unsigned widths[] = {
#define X(name, label, bits) bits,
        DTYPE_TABLE(X)
#undef X
    };
    return widths[dtype];
}

bool dtype_is_float(enum dtype dtype)
{
    return dtype == DTYPE_F32 || dtype == DTYPE_F16 || dtype == DTYPE_F64 || dtype == DTYPE_BF16;
}

static bool is_signed(enum dtype dtype)
{
    return dtype == DTYPE_I8 || dtype == DTYPE_I16 || dtype == DTYPE_I32 || dtype == DTYPE_I64;
}

bool dtype_is_integer(enum dtype dtype)
{
    return is_signed(dtype) || dtype == DTYPE_BOOL || dtype == DTYPE_U8 || dtype == DTYPE_U16 ||
           dtype == DTYPE_U32;
}

static int fraction_bits(enum dtype dtype)
{
    return dtype == DTYPE_F16 ? 10 : dtype == DTYPE_BF16 ? 7 : dtype == DTYPE_F32 ? 23 : 52;
}

static int largest_exponent(enum dtype dtype)
{
    return dtype == DTYPE_F16 ? 15 : dtype == DTYPE_F64 ? 1023 : 127;
}

double dtype_largest(enum dtype dtype)
{
    return ldexp(2 - ldexp(1, -fraction_bits(dtype)), largest_exponent(dtype));
}

double dtype_rounding(enum dtype dtype)
{
    return ldexp(1, -fraction_bits(dtype) - 1);
}

static int64_t largest_integer(enum dtype dtype)
{
    if (dtype == DTYPE_BOOL)
        return 1;
    return INT64_MAX >> (63 - dtype_bits(dtype) + is_signed(dtype));
}

bool dtype_fits(enum dtype dtype, int64_t integer)
{
    int64_t largest = largest_integer(dtype);
    return integer <= largest && integer >= (is_signed(dtype) ? -largest - 1 : 0);
}

bool dtype_holds(enum dtype to, enum dtype from)
{
    if (to == from)
        return to != DTYPE_UNKNOWN;
    if (dtype_is_float(to) && dtype_is_float(from))
        return dtype_bits(to) > dtype_bits(from);
    if (!dtype_is_integer(from))
        return false;
    if (dtype_is_float(to))
        return largest_integer(from) < INT64_C(2) << fraction_bits(to);
    return dtype_is_integer(to) && largest_integer(to) >= largest_integer(from) &&
           (is_signed(to) || !is_signed(from));
}

double dtype_round(enum dtype dtype, double real)
{
    if (dtype == DTYPE_F64 || !isfinite(real) || real == 0)
        return real;
    int smallest = 1 - largest_exponent(dtype);
    int exponent = ilogb(real) > smallest ? ilogb(real) : smallest;
    double step = ldexp(1, exponent - fraction_bits(dtype));
    double rounded = nearbyint(real / step) * step;
    return fabs(rounded) > dtype_largest(dtype) ? copysign(INFINITY, real) : rounded;
}

static double half_to_real(unsigned bits)
{
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    double size = exponent ? ldexp(fraction | 1024, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t half_from_rounded(double real)
{
    double size = fabs(real);
    unsigned bits = isnan(real) ? 0x7e00 : 0x7c00;
    if (size < 0x1p-14)
        bits = (unsigned)ldexp(size, 24);
    else if (isfinite(size))
        bits = (unsigned)(ilogb(size) + 14) * 1024 + (unsigned)ldexp(size, 10 - ilogb(size));
    return (uint16_t)(signbit(real) ? bits | 0x8000 : bits);
}

double dtype_load_real(enum dtype dtype, const uint8_t *bytes)
{
    union {
        uint64_t bits;
        double wide;
        float single;
    } number = {0};
    memcpy(&number.bits, bytes, dtype_bits(dtype) / 8);
    if (dtype == DTYPE_F16)
        return half_to_real((unsigned)number.bits);
    if (dtype == DTYPE_BF16)
        number.bits <<= 16;
    return dtype == DTYPE_F64 ? number.wide : number.single;
}

void dtype_store_real(enum dtype dtype, double real, uint8_t *bytes)
{
    double rounded = dtype_round(dtype, real);
    if (dtype == DTYPE_F64) {
        memcpy(bytes, &rounded, sizeof rounded);
    } else if (dtype == DTYPE_F16) {
        uint16_t half = half_from_rounded(rounded);
        memcpy(bytes, &half, sizeof half);
    } else {
        /* bfloat16 is the upper half of a float32. */
        float single = (float)rounded;
        size_t size = dtype_bits(dtype) / 8;
        memcpy(bytes, (const uint8_t *)&single + sizeof single - size, size);
    }
}

int64_t dtype_load_integer(enum dtype dtype, const uint8_t *bytes)
{
    uint64_t bits = 0;
    unsigned unused = 64 - dtype_bits(dtype);
    memcpy(&bits, bytes, dtype_bits(dtype) / 8);
    if (dtype == DTYPE_BOOL)
        return bits != 0;
    return is_signed(dtype) ? (int64_t)(bits << unused) >> unused : (int64_t)bits;
}

void dtype_store_integer(enum dtype dtype, int64_t integer, uint8_t *bytes)
{
    memcpy(bytes, &integer, dtype_bits(dtype) / 8);
}
