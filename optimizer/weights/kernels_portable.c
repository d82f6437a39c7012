/* The forms that define each kernel's result. The vector forms leave their remainders to these. */
#include <math.h>
#include <string.h>

#define VECTORS
#define LANES ((size_t)2)
#include "optimizer/weights/kernels_lanes.h"

STEP reals lesser(reals a, reals b)
{
    return choose(a < b, a, b);
}

STEP reals greater(reals a, reals b)
{
    return choose(a > b, a, b);
}

STEP words greater_word(words a, words b)
{
    return (words)choose(a > b, (reals)a, (reals)b);
}

STEP reals swap_neighbours(reals a)
{
    return (reals){a[1], a[0]};
}

STEP void store_low_bytes(words a, uint8_t *to)
{
    to[0] = (uint8_t)a[0];
    to[1] = (uint8_t)a[1];
}

#define SIGN 0x80000000U
#define INFINITE 0x7f800000U

static uint32_t bits_of(float number)
{
    uint32_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static uint32_t shift_to_even(uint32_t bits, uint32_t shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static uint32_t half_magnitude(uint32_t size)
{
    uint32_t exponent = size >> 23;
    if (size > INFINITE)
        return 0x7e00 | (size >> 13 & 0x1ff);
    if (exponent >= 127 + 16)
        return 0x7c00;
    /* A carry out of the fraction raises the exponent, up to that of infinity. */
    if (exponent >= 127 - 14)
        return shift_to_even(size - ((127U - 15) << 23), 13);
    if (exponent >= 127 - 25)
        return shift_to_even((size & 0x7fffff) | 0x800000, 126 - exponent);
    return 0;
}

static void halve(const float *from, uint8_t *to, size_t count, float floor)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = bits_of(from[i] < floor ? floor : from[i]);
        uint16_t half = (uint16_t)((bits & SIGN) >> 16 | half_magnitude(bits & ~SIGN));
        memcpy(to + 2 * i, &half, sizeof half);
    }
}

static void unhalve(const uint8_t *from, uint8_t *to, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t half = 0;
        memcpy(&half, from + 2 * i, sizeof half);
        uint32_t size = half & 0x7fffU;
        uint32_t bits =
            size < 0x400 ? bits_of((float)size * 0x1p-24F) : (size << 13) + ((127U - 15) << 23);
        if (size >= 0x7c00)
            bits = INFINITE | size << 13 | (size > 0x7c00 ? 0x400000 : 0);
        bits |= (half & 0x8000U) << 16;
        memcpy(to + 4 * i, &bits, sizeof bits);
    }
}

static void scale(float *numbers, size_t count, double factor)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)(numbers[i] * factor);
}

static void widen(struct span *span, const float *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        span->has_minus_infinity |= numbers[i] == -INFINITY;
        if (isfinite(numbers[i])) {
            span->least = numbers[i] < span->least ? numbers[i] : span->least;
            span->greatest = numbers[i] > span->greatest ? numbers[i] : span->greatest;
        }
    }
}

static inline void transpose_by(const uint8_t *from, size_t from_stride, struct sheet to,
                                size_t rows, size_t columns, size_t element_bytes)
{
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            memcpy(to.at + column * to.stride + row * element_bytes,
                   from + row * from_stride + column * element_bytes, element_bytes);
}

/* A constant size makes each copy one instruction. */
static void transpose(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                      size_t columns, size_t element_bytes)
{
    if (element_bytes == 4)
        transpose_by(from, from_stride, to, rows, columns, 4);
    else if (element_bytes == 2)
        transpose_by(from, from_stride, to, rows, columns, 2);
    else if (element_bytes == 1)
        transpose_by(from, from_stride, to, rows, columns, 1);
    else
        transpose_by(from, from_stride, to, rows, columns, element_bytes);
}

void transpose_rim(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                   size_t columns, size_t element_bytes, size_t block)
{
    size_t done_rows = rows - rows % block;
    size_t done_columns = columns - columns % block;
    if (done_rows < rows)
        transpose(from + done_rows * from_stride, from_stride,
                  (struct sheet){to.at + done_rows * element_bytes, to.stride}, rows - done_rows,
                  columns, element_bytes);
    if (done_columns < columns)
        transpose(from + done_columns * element_bytes, from_stride,
                  (struct sheet){to.at + done_columns * to.stride, to.stride}, done_rows,
                  columns - done_columns, element_bytes);
}

void widen_by_extremes(struct span *span, const float *numbers, size_t count, size_t seen,
                       const float *extremes, size_t extreme_count)
{
    for (size_t i = 0; i < extreme_count; i++)
        if (!isfinite(extremes[i]))
            seen = 0;
    widen(span, extremes, extreme_count);
    widen(span, numbers + seen, count - seen);
}

const struct kernels portable_kernels = {"portable", halve,     unhalve,     scale,
                                         widen,      transpose, LANE_KERNELS};

#if !defined(__x86_64__) && !defined(__aarch64__)
const struct kernels *best_kernels(void)
{
    return &portable_kernels;
}
#endif
