/* The kernels for 64-bit Arm, where every processor has NEON. */
#include "optimizer/weights/kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define VECTORS
#define LANES ((size_t)4)
#include "optimizer/weights/kernels_lanes.h"

STEP reals lesser(reals a, reals b)
{
    return (reals)vminq_f32((float32x4_t)a, (float32x4_t)b);
}

STEP reals greater(reals a, reals b)
{
    return (reals)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
}

STEP words greater_word(words a, words b)
{
    return (words)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

STEP reals swap_neighbours(reals a)
{
    return (reals)vrev64q_f32((float32x4_t)a);
}

STEP void store_low_bytes(words a, uint8_t *to)
{
    int16x4_t halves = vmovn_s32((int32x4_t)a);
    int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
    memcpy(to, &bytes, LANES);
}

static void halve(const float *from, uint8_t *to, size_t count, float floor)
{
    float32x4_t floors = vdupq_n_f32(floor);
    size_t done = 0;
    for (; count - done >= 4; done += 4) {
        float32x4_t numbers = vld1q_f32(from + done);
        /* A maximum would turn -0 into +0 at a floor of zero. */
        float32x4_t raised = vbslq_f32(vcltq_f32(numbers, floors), floors, numbers);
        vst1_u8(to + 2 * done, vreinterpret_u8_f16(vcvt_f16_f32(raised)));
    }
    portable_kernels.halve(from + done, to + 2 * done, count - done, floor);
}

static void unhalve(const uint8_t *from, uint8_t *to, size_t count)
{
    size_t done = 0;
    for (; count - done >= 4; done += 4)
        store(to + 4 * done, (reals)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from + 2 * done))), 4);
    portable_kernels.unhalve(from + 2 * done, to + 4 * done, count - done);
}

static void scale(float *numbers, size_t count, double factor)
{
    size_t done = 0;
    for (; count - done >= 2; done += 2) {
        float64x2_t wide = vcvt_f64_f32(vld1_f32(numbers + done));
        vst1_f32(numbers + done, vcvt_f32_f64(vmulq_n_f64(wide, factor)));
    }
    portable_kernels.scale(numbers + done, count - done, factor);
}

static void widen(struct span *span, const float *numbers, size_t count)
{
    int32x4_t greatest = vdupq_n_s32(0);
    uint32x4_t least = vdupq_n_u32(0);
    size_t done = 0;
    for (; count - done >= 4; done += 4) {
        float32x4_t four = vld1q_f32(numbers + done);
        greatest = vmaxq_s32(greatest, vreinterpretq_s32_f32(four));
        least = vmaxq_u32(least, vreinterpretq_u32_f32(four));
    }
    float extremes[8];
    vst1q_f32(extremes, vreinterpretq_f32_s32(greatest));
    vst1q_f32(extremes + 4, vreinterpretq_f32_u32(least));
    widen_by_extremes(span, numbers, count, done, extremes, COUNT_OF(extremes));
}

static inline uint32x4_t load_words(const uint8_t *from)
{
    return vreinterpretq_u32_u8(vld1q_u8(from));
}

/* Four rows of four words. Interleaving twice puts each column in a row. */
static inline void transpose_words(const uint8_t *from, size_t stride, uint8_t *to,
                                   size_t to_stride)
{
    uint32x4x2_t even = vzipq_u32(load_words(from), load_words(from + 2 * stride));
    uint32x4x2_t odd = vzipq_u32(load_words(from + stride), load_words(from + 3 * stride));
    for (size_t half = 0; half < 2; half++, to += 2 * to_stride) {
        uint32x4x2_t columns = vzipq_u32(even.val[half], odd.val[half]);
        vst1q_u8(to, vreinterpretq_u8_u32(columns.val[0]));
        vst1q_u8(to + to_stride, vreinterpretq_u8_u32(columns.val[1]));
    }
}

static void transpose(const uint8_t *from, size_t from_stride, struct sheet to, size_t rows,
                      size_t columns, size_t element_bytes)
{
    if (element_bytes != 4) {
        portable_kernels.transpose(from, from_stride, to, rows, columns, element_bytes);
        return;
    }
    for (size_t column = 0; column + 4 <= columns; column += 4)
        for (size_t row = 0; row + 4 <= rows; row += 4)
            transpose_words(from + row * from_stride + column * 4, from_stride,
                            to.at + column * to.stride + row * 4, to.stride);
    transpose_rim(from, from_stride, to, rows, columns, element_bytes, 4);
}

const struct kernels *best_kernels(void)
{
    static const struct kernels neon = {"neon", halve,     unhalve,     scale,
                                        widen,  transpose, LANE_KERNELS};
    return &neon;
}
#endif
