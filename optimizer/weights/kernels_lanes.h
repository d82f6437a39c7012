/*
 * The kernels that quantize, written once for vectors of any even length. A form includes this
 * after it has defined LANES, VECTORS and the functions that are declared below.
 *
 * Each lane does the same roundings in the same order, and lanes meet only in a maximum. That is
 * why all forms give the same bits.
 */
#ifndef OPTIMIZER_WEIGHTS_KERNELS_LANES_H
#define OPTIMIZER_WEIGHTS_KERNELS_LANES_H

#include <string.h>

#include "optimizer/weights/kernels.h"

typedef float reals __attribute__((vector_size(4 * LANES)));
typedef int32_t words __attribute__((vector_size(4 * LANES)));

#define STEP VECTORS static inline __attribute__((always_inline))

STEP reals lesser(reals a, reals b);
STEP reals greater(reals a, reals b);
STEP words greater_word(words a, words b);
STEP reals swap_neighbours(reals a);
STEP void store_low_bytes(words a, uint8_t *to);

/* Calls `step` for each vector of `count` numbers, with its place and how many lanes it fills. */
#define FOR_EACH_VECTOR(count, step, ...)                                                          \
    do {                                                                                           \
        size_t at = 0;                                                                             \
        for (; (count)-at >= LANES; at += LANES)                                                   \
            step(at, LANES, __VA_ARGS__);                                                          \
        if (at < (count))                                                                          \
            step(at, (count)-at, __VA_ARGS__);                                                     \
    } while (0)

STEP reals load(const void *from, size_t lanes)
{
    reals numbers = {0};
    memcpy(&numbers, from, 4 * lanes);
    return numbers;
}

STEP void store(void *to, reals numbers, size_t lanes)
{
    memcpy(to, &numbers, 4 * lanes);
}

STEP reals all(float number)
{
    return number - (reals){0};
}

STEP reals choose(words is_first, reals first, reals second)
{
    return (reals)(((words)first & is_first) | ((words)second & ~is_first));
}

/* Compared as integers, an infinity and a NaN are greater than any number. */
STEP words magnitude(reals numbers)
{
    return (words)numbers & 0x7fffffff;
}

STEP void pair_peaks_step(size_t at, size_t lanes, const float *first, const float *second,
                          float first_factor, float second_factor, uint32_t *peaks)
{
    reals a = load(first + at, lanes) * first_factor;
    reals b = load(second + at, lanes) * second_factor;
    words own = greater_word(greater_word(magnitude(a), magnitude(b)), magnitude(a + b));
    store(peaks + at, (reals)greater_word(own, (words)load(peaks + at, lanes)), lanes);
}

VECTORS static void pair_peaks(const float *first, const float *second, const float *factors,
                               size_t count, uint32_t *peaks)
{
    float first_factor = factors[0];
    float second_factor = factors[1];
    FOR_EACH_VECTOR(count, pair_peaks_step, first, second, first_factor, second_factor, peaks);
}

STEP void row_peak_step(size_t at, size_t lanes, const float *row, const float *factors,
                        int32_t pairing, words *peaks)
{
    reals a = load(row + at, lanes) * load(factors + at, lanes);
    *peaks = greater_word(*peaks,
                          greater_word(magnitude(a), magnitude(a + swap_neighbours(a)) & pairing));
}

VECTORS static uint32_t row_peak(const float *row, const float *factors, size_t count, bool pairs)
{
    words peaks = {0};
    FOR_EACH_VECTOR(count, row_peak_step, row, factors, pairs ? -1 : 0, &peaks);
    int32_t peak = 0;
    for (size_t i = 0; i < LANES; i++)
        peak = peaks[i] > peak ? peaks[i] : peak;
    return (uint32_t)peak;
}

STEP void round_bytes_step(size_t at, size_t lanes, const float *row, float factor,
                           const float *factors, uint8_t *to)
{
    uint8_t bytes[LANES];
    reals scaled = load(row + at, lanes) * (load(factors + at, lanes) * factor);
    store_low_bytes((words)(scaled + ROUNDER), bytes);
    memcpy(to + at, bytes, lanes);
}

VECTORS static void round_bytes(const float *row, float factor, const float *factors, size_t count,
                                uint8_t *to)
{
    FOR_EACH_VECTOR(count, round_bytes_step, row, factor, factors, to);
}

STEP void weigh_step(size_t at, size_t lanes, float *row, float factor, const float *factors)
{
    store(row + at, load(row + at, lanes) * (load(factors + at, lanes) * factor), lanes);
}

VECTORS static void weigh(float *row, float factor, const float *factors, size_t count)
{
    FOR_EACH_VECTOR(count, weigh_step, row, factor, factors);
}

/* With ROUNDER still added. */
STEP reals to_level(reals numbers, const struct levels *levels)
{
    return lesser(greater(numbers, all(levels->least)), all(levels->greatest)) + ROUNDER;
}

/* The number of the greatest magnitude, with its sign. It is never so small that 1/x overflows. */
STEP reals extreme_of(const reals *numbers, size_t count)
{
    reals least = all(0);
    reals greatest = all(LEAST_PEAK);
    for (size_t i = 0; i < count; i++) {
        least = lesser(least, numbers[i]);
        greatest = greater(greatest, numbers[i]);
    }
    return choose(-least > greatest, least, greatest);
}

STEP void search_step(size_t at, size_t lanes, const struct panel *panel, const float *importance,
                      const struct levels *levels, float *scales)
{
    reals numbers[BLOCK_MAX];
    reals weighed[BLOCK_MAX];
    for (size_t i = 0; i < panel->rows; i++)
        numbers[i] = load(panel->numbers + i * panel->stride + at, lanes);
    reals extreme = extreme_of(numbers, panel->rows);
    reals inverse = 1.0F / extreme;
    for (size_t i = 0; i < panel->rows; i++) {
        numbers[i] *= inverse;
        weighed[i] = numbers[i] * importance[i];
    }
    reals best_gain = all(0);
    reals best_scale = all(1 / levels->least);
    for (unsigned turn = 0; turn < levels->turns; turn++) {
        float reach = levels->first_reach + (float)turn * levels->reach_step;
        reals along = all(0);
        reals square = all(LEAST_PEAK);
        for (size_t i = 0; i < panel->rows; i++) {
            reals level = to_level(numbers[i] * reach, levels) - ROUNDER;
            along += weighed[i] * level;
            square += level * level * importance[i];
        }
        /* The least squares scale for these levels, and what it takes off the error. */
        reals scale = along / square;
        reals gain = scale * along;
        best_scale = choose(gain > best_gain, scale, best_scale);
        best_gain = greater(gain, best_gain);
    }
    store(scales + at, best_scale * extreme, lanes);
}

VECTORS static void search(const struct panel *panel, const float *importance,
                           const struct levels *levels, float *scales)
{
    struct levels own = *levels;
    FOR_EACH_VECTOR(panel->columns, search_step, panel, importance, &own, scales);
}

STEP void pack_step(size_t at, size_t lanes, const struct panel *panel, const float *scales,
                    const struct levels *levels, uint32_t *to)
{
    typedef uint32_t fields __attribute__((vector_size(4 * LANES)));
    reals scale = load(scales + at, lanes);
    reals inverse = 1.0F / choose(scale == 0, all(1), scale);
    unsigned bits = 32 / (unsigned)panel->rows;
    fields word = {0};
    for (unsigned i = 0; i < panel->rows; i++) {
        reals numbers = load(panel->numbers + i * panel->stride + at, lanes);
        fields level = (fields)to_level(numbers * inverse, levels) + levels->zero;
        word |= (level & ((1U << bits) - 1)) << (i * bits);
    }
    store(to + at, (reals)word, lanes);
}

VECTORS static void pack(const struct panel *panel, const float *scales,
                         const struct levels *levels, uint32_t *to)
{
    struct levels own = *levels;
    FOR_EACH_VECTOR(panel->columns, pack_step, panel, scales, &own, to);
}

STEP void subtract_step(size_t at, size_t lanes, size_t done, const struct panel *panel,
                        const float *factors, float *row)
{
    reals sum = load(row + done + at, lanes);
    for (size_t i = 0; i < panel->rows; i++)
        sum -= load(panel->numbers + i * panel->stride + done + at, lanes) * factors[i];
    store(row + done + at, sum, lanes);
}

/* Several sums at a time, as each must wait for its last step. */
#define SUMS 8

VECTORS static void subtract(const struct panel *panel, const float *factors, float *row)
{
    size_t done = 0;
    for (; panel->columns - done >= SUMS * LANES; done += SUMS * LANES) {
        reals sums[SUMS];
#pragma GCC unroll 8
        for (size_t j = 0; j < SUMS; j++)
            sums[j] = load(row + done + j * LANES, LANES);
        for (size_t i = 0; i < panel->rows; i++) {
            const float *from = panel->numbers + i * panel->stride + done;
#pragma GCC unroll 8
            for (size_t j = 0; j < SUMS; j++)
                sums[j] -= load(from + j * LANES, LANES) * factors[i];
        }
#pragma GCC unroll 8
        for (size_t j = 0; j < SUMS; j++)
            store(row + done + j * LANES, sums[j], LANES);
    }
    FOR_EACH_VECTOR(panel->columns - done, subtract_step, done, panel, factors, row);
}

#define LANE_KERNELS pair_peaks, row_peak, round_bytes, weigh, search, pack, subtract

#endif
