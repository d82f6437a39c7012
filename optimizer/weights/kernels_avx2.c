/* The kernels for x86-64. Every processor with AVX2 has F16C, which not every compiler asks about.
 */
#include "optimizer/weights/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORS __attribute__((target("avx2,f16c")))
#define LANES ((size_t)8)
#include "optimizer/weights/kernels_lanes.h"

STEP reals lesser(reals a, reals b)
{
    return _mm256_min_ps(a, b);
}

STEP reals greater(reals a, reals b)
{
    return _mm256_max_ps(a, b);
}

STEP words greater_word(words a, words b)
{
    return (words)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

STEP reals swap_neighbours(reals a)
{
    return _mm256_permute_ps(a, 0xb1);
}

STEP void store_low_bytes(words a, uint8_t *to)
{
    __m256i halves = _mm256_shuffle_epi8((__m256i)a, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves),
                                                    _mm256_extracti128_si256(halves, 1)));
}

VECTORS static void halve(const float *from, uint8_t *to, size_t count, float floor)
{
    __m256 floors = _mm256_set1_ps(floor);
    size_t done = 0;
    for (; count - done >= 8; done += 8) {
        /* In this order a NaN comes through. */
        __m256 raised = _mm256_max_ps(floors, _mm256_loadu_ps(from + done));
        _mm_storeu_si128((void *)(to + 2 * done),
                         _mm256_cvtps_ph(raised, _MM_FROUND_TO_NEAREST_INT));
    }
    portable_kernels.halve(from + done, to + 2 * done, count - done, floor);
}

VECTORS static void unhalve(const uint8_t *from, uint8_t *to, size_t count)
{
    size_t done = 0;
    for (; count - done >= 8; done += 8)
        store(to + 4 * done, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + 2 * done))), 8);
    portable_kernels.unhalve(from + 2 * done, to + 4 * done, count - done);
}

VECTORS static void scale(float *numbers, size_t count, double factor)
{
    size_t done = 0;
    for (; count - done >= 4; done += 4) {
        __m256d wide = _mm256_cvtps_pd(_mm_loadu_ps(numbers + done));
        _mm_storeu_ps(numbers + done, _mm256_cvtpd_ps(_mm256_mul_pd(wide, _mm256_set1_pd(factor))));
    }
    portable_kernels.scale(numbers + done, count - done, factor);
}

VECTORS static void widen(struct span *span, const float *numbers, size_t count)
{
    __m256i greatest = _mm256_setzero_si256();
    __m256i least = greatest;
    size_t done = 0;
    for (; count - done >= 8; done += 8) {
        __m256i bits = _mm256_castps_si256(_mm256_loadu_ps(numbers + done));
        greatest = _mm256_max_epi32(greatest, bits);
        least = _mm256_max_epu32(least, bits);
    }
    float extremes[16];
    _mm256_storeu_ps(extremes, _mm256_castsi256_ps(greatest));
    _mm256_storeu_ps(extremes + 8, _mm256_castsi256_ps(least));
    widen_by_extremes(span, numbers, count, done, extremes, COUNT_OF(extremes));
}

/* Four words of a row, and above them those of the row four further on. */
VECTORS static inline __m256i load_two_rows(const uint8_t *from, size_t stride)
{
    return _mm256_loadu2_m128i((const void *)(from + 4 * stride), (const void *)from);
}

/* Eight rows of four words become four rows of eight. */
VECTORS static inline void transpose_words(const uint8_t *from, size_t stride, uint8_t *to,
                                           size_t to_stride)
{
    __m256i a = load_two_rows(from, stride);
    __m256i b = load_two_rows(from + stride, stride);
    __m256i c = load_two_rows(from + 2 * stride, stride);
    __m256i d = load_two_rows(from + 3 * stride, stride);
    __m256i front_ab = _mm256_unpacklo_epi32(a, b);
    __m256i front_cd = _mm256_unpacklo_epi32(c, d);
    __m256i back_ab = _mm256_unpackhi_epi32(a, b);
    __m256i back_cd = _mm256_unpackhi_epi32(c, d);
    _mm256_storeu_si256((void *)to, _mm256_unpacklo_epi64(front_ab, front_cd));
    _mm256_storeu_si256((void *)(to + to_stride), _mm256_unpackhi_epi64(front_ab, front_cd));
    _mm256_storeu_si256((void *)(to + 2 * to_stride), _mm256_unpacklo_epi64(back_ab, back_cd));
    _mm256_storeu_si256((void *)(to + 3 * to_stride), _mm256_unpackhi_epi64(back_ab, back_cd));
}

VECTORS static void transpose(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                              size_t columns, size_t element_bytes)
{
    if (element_bytes != 4) {
        portable_kernels.transpose(from, from_stride, to, rows, columns, element_bytes);
        return;
    }
    for (size_t column = 0; column + 8 <= columns; column += 8) {
        for (size_t row = 0; row + 8 <= rows; row += 8) {
            const uint8_t *block = from + row * from_stride + column * 4;
            uint8_t *out = to.at + column * to.stride + row * 4;
            transpose_words(block, from_stride, out, to.stride);
            transpose_words(block + 16, from_stride, out + 4 * to.stride, to.stride);
        }
    }
    transpose_rim(from, from_stride, to, rows, columns, element_bytes, 8);
}

const struct kernels *best_kernels(void)
{
    static const struct kernels avx2 = {"avx2", halve,     unhalve,     scale,
                                        widen,  transpose, LANE_KERNELS};
    return __builtin_cpu_supports("avx2") ? &avx2 : &portable_kernels;
}
#endif
