#include "optimizer/ir/half.h"

#include <math.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Few enough to stay in the processor's cache, and to fit a thread's stack at every level. */
#define CHUNK_FLOATS 16384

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

void halves_from_floats_portably(const float *from, uint16_t *to, size_t count, float floor)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = bits_of(from[i] < floor ? floor : from[i]);
        to[i] = (uint16_t)((bits & SIGN) >> 16 | half_magnitude(bits & ~SIGN));
    }
}

#ifdef __x86_64__
/* Every processor with AVX2 has F16C, which not every compiler can ask about. */
static bool has_vectors(void)
{
    return __builtin_cpu_supports("avx2");
}

__attribute__((target("avx2,f16c"))) static size_t halve_by_eights(const float *from, uint16_t *to,
                                                                   size_t count, float floor)
{
    __m256 floors = _mm256_set1_ps(floor);
    size_t done = 0;
    for (; count - done >= 8; done += 8) {
        /* In this order a NaN comes through. */
        __m256 raised = _mm256_max_ps(floors, _mm256_loadu_ps(from + done));
        _mm_storeu_si128((__m128i *)(to + done),
                         _mm256_cvtps_ph(raised, _MM_FROUND_TO_NEAREST_INT));
    }
    return done;
}
#endif

void halves_from_floats(const float *from, uint16_t *to, size_t count, float floor)
{
    size_t done = 0;
#ifdef __x86_64__
    if (has_vectors())
        done = halve_by_eights(from, to, count, floor);
#endif
    halves_from_floats_portably(from + done, to + done, count - done, floor);
}

struct halving {
    struct blob floats;
    float floor;
};

/* A read may begin and end in the middle of an element. */
static enum status read_halved(const void *state, uint64_t offset, uint8_t *out, size_t size,
                               struct error *err)
{
    const struct halving *halving = state;
    float floats[CHUNK_FLOATS];
    uint16_t halves[CHUNK_FLOATS];
    while (size) {
        size_t skip = offset % 2;
        size_t part = size < sizeof halves - skip ? size : sizeof halves - skip;
        size_t count = (skip + part + 1) / 2;
        enum status status = blob_read(&halving->floats, offset / 2 * 4, floats, count * 4, err);
        if (status)
            return status;
        halves_from_floats(floats, halves, count, halving->floor);
        memcpy(out, (const uint8_t *)halves + skip, part);
        offset += part;
        out += part;
        size -= part;
    }
    return STATUS_OK;
}

struct blob blob_halved(struct arena *arena, struct blob floats, float floor)
{
    struct halving *halving = NEW(arena, struct halving, 1);
    *halving = (struct halving){floats, floor};
    return blob_computed(arena, floats.size / 2, blob_depth(&floats), read_halved, halving);
}

static void widen_portably(struct span *span, const float *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        span->has_minus_infinity |= numbers[i] == -INFINITY;
        if (isfinite(numbers[i])) {
            span->least = numbers[i] < span->least ? numbers[i] : span->least;
            span->greatest = numbers[i] > span->greatest ? numbers[i] : span->greatest;
        }
    }
}

#ifdef __x86_64__
/*
 * As a signed integer the greatest float has the greatest bits, and as an unsigned one the least
 * has. It returns how many it has seen, which is none if an infinity or a NaN got in the way.
 */
__attribute__((target("avx2"))) static size_t widen_by_eights(struct span *span,
                                                              const float *numbers, size_t count)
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
    for (size_t i = 0; i < 16; i++)
        if (!isfinite(extremes[i]))
            return 0;
    widen_portably(span, extremes, 16);
    return done;
}
#endif

struct span blob_span(struct trap *trap, const struct blob *floats)
{
    float numbers[CHUNK_FLOATS];
    struct span span = {0};
    for (uint64_t at = 0; at < floats->size; at += sizeof numbers) {
        size_t size = floats->size - at < sizeof numbers ? floats->size - at : sizeof numbers;
        size_t done = 0;
        trap_poll(trap);
        blob_load(trap, floats, at, numbers, size);
#ifdef __x86_64__
        if (has_vectors())
            done = widen_by_eights(&span, numbers, size / 4);
#endif
        widen_portably(&span, numbers + done, size / 4 - done);
    }
    return span;
}
