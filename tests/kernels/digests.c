/*
 * Prints a digest of what each kernel gives on fixed inputs: one line for the portable form and one
 * for this processor's. It needs only the C library, so it is easily built for another processor.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "optimizer/weights/kernels.h"

#define SIDE ((size_t)41)

struct trial {
    const struct kernels *kernels;
    uint64_t digest, random;
};

static void absorb(struct trial *trial, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        trial->digest = (trial->digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
}

static uint32_t draw(struct trial *trial)
{
    trial->random = trial->random * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(trial->random >> 32);
}

/* Any bits at all, so subnormal numbers and NaNs too, and now and then a zero or an infinity. */
static void fill(struct trial *trial, float *numbers, size_t count)
{
    static const float rare[] = {0, -0.0F, INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = draw(trial);
        memcpy(&numbers[i], &bits, sizeof bits);
        if (bits % 64 == 0)
            numbers[i] = rare[draw(trial) % 4];
    }
}

/* Every sign, exponent and kept fraction, with the dropped bits at and around each tie. */
static void try_halve(struct trial *trial)
{
    static const uint32_t tails[] = {0, 1, 0x7ff, 0xfff, 0x1000, 0x1001, 0x1800, 0x1fff, 0x1000};
    static const float floors[] = {-INFINITY, -16384, 0};
    for (uint32_t head = 0; head < 3U << 19; head++) {
        float floats[COUNT_OF(tails)];
        uint8_t halves[2 * COUNT_OF(tails) + 1] = {0};
        for (size_t i = 0; i < COUNT_OF(tails); i++)
            memcpy(&floats[i], &(uint32_t){head << 13 | tails[i]}, 4);
        trial->kernels->halve(floats, halves + 1, COUNT_OF(tails), floors[head >> 19]);
        absorb(trial, halves, sizeof halves);
    }
}

static void try_unhalve(struct trial *trial)
{
    for (uint32_t first = 0; first < 1U << 16; first += 11) {
        uint16_t halves[11];
        uint8_t floats[sizeof halves * 2 + 1] = {0};
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            halves[i] = (uint16_t)(first + i);
        trial->kernels->unhalve((const uint8_t *)halves, floats + 1, COUNT_OF(halves));
        absorb(trial, floats, sizeof floats);
    }
}

static void try_scale(struct trial *trial)
{
    for (size_t turn = 0; turn < 20000; turn++) {
        float numbers[SIDE];
        fill(trial, numbers, SIDE);
        double factor = (draw(trial) - 0x1p31 + 0.5) / 3e8;
        trial->kernels->scale(numbers, turn % SIDE, factor);
        absorb(trial, numbers, sizeof numbers);
    }
}

static void try_widen(struct trial *trial)
{
    for (size_t turn = 0; turn < 20000; turn++) {
        float numbers[SIDE];
        struct span span = {0};
        fill(trial, numbers, SIDE);
        trial->kernels->widen(&span, numbers, turn % SIDE);
        float found[] = {span.least, span.greatest, span.has_minus_infinity};
        absorb(trial, found, sizeof found);
    }
}

static void try_transpose(struct trial *trial)
{
    static float from[2 * SIDE * SIDE];
    static uint8_t to[8 * SIDE * SIDE];
    fill(trial, from, COUNT_OF(from));
    for (size_t element = 1; element <= 8; element *= 2) {
        for (size_t shape = 0; shape < SIDE * SIDE; shape++) {
            trial->kernels->transpose((const uint8_t *)from + 1, 8 * SIDE - 3,
                                      (struct sheet){to + 3, 8 * SIDE - 1}, shape / SIDE,
                                      shape % SIDE, element);
            absorb(trial, to, sizeof to);
            memset(to, 0, sizeof to);
        }
    }
}

#define TURNS 400
#define WIDE ((size_t)150)

/* Numbers like a weight's, within `size`. Some are zeros, and some lie halfway between levels. */
static void fill_finite(struct trial *trial, float *numbers, size_t count, float size)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = draw(trial);
        numbers[i] = ((float)(bits >> 8) * 0x1p-23F - 1) * size;
        if (bits % 16 < 2)
            numbers[i] = (float)((int)(bits >> 8 & 31) - 16) / 32 * size * (float)(bits % 2);
    }
}

/* Which NaN comes out is the processor's choice. */
static void absorb_peak(struct trial *trial, uint32_t bits)
{
    bits = bits > 0x7f800000U ? UINT32_MAX : bits;
    absorb(trial, &bits, sizeof bits);
}

static void fill_peaky(struct trial *trial, float *numbers, size_t count, size_t turn)
{
    if (turn % 4)
        fill_finite(trial, numbers, count, 3);
    else
        fill(trial, numbers, count);
}

static void try_pair_peaks(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        float rows[2][SIDE];
        float factors[2];
        uint32_t peaks[SIDE] = {0};
        for (int again = 0; again < 2; again++) {
            fill_peaky(trial, rows[0], SIDE, turn);
            fill_peaky(trial, rows[1], SIDE, turn);
            fill_finite(trial, factors, 2, 4);
            trial->kernels->pair_peaks(rows[0], rows[1], factors, turn % SIDE, peaks);
        }
        for (size_t i = 0; i < SIDE; i++)
            absorb_peak(trial, peaks[i]);
    }
}

static void try_row_peak(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        float row[SIDE];
        float factors[SIDE];
        fill_peaky(trial, row, SIDE, turn);
        fill_finite(trial, factors, SIDE, 4);
        absorb_peak(trial, trial->kernels->row_peak(row, factors, turn % SIDE, turn % 3));
    }
}

static void try_round_bytes(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        float row[SIDE];
        float factors[SIDE];
        uint8_t bytes[SIDE + 1] = {0};
        fill_finite(trial, row, SIDE, 16);
        fill_finite(trial, factors, SIDE, 2);
        trial->kernels->round_bytes(row, turn % 2 ? 1 : 3.9F, factors, turn % SIDE, bytes + 1);
        absorb(trial, bytes, sizeof bytes);
    }
}

static void try_weigh(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        float row[SIDE];
        float factors[SIDE];
        fill_finite(trial, row, SIDE, 1);
        fill_finite(trial, factors, SIDE, 2);
        trial->kernels->weigh(row, 0.7F, factors, turn % SIDE);
        absorb(trial, row, sizeof row);
    }
}

static const struct levels levels[] = {{-8, 7, -7.0F, -0.2F, 12, 8},
                                       {-128, 127, -126.0F, -0.7F, 4, 0}};

/* Blocks of zeros, of subnormal numbers and of huge ones too. */
static struct panel fill_panel(struct trial *trial, size_t rows, size_t turn)
{
    static const float sizes[] = {1, 0.02F, 0, 1e-40F, 1e29F};
    static float numbers[BLOCK_MAX * WIDE];
    fill_finite(trial, numbers, rows * WIDE, sizes[turn % COUNT_OF(sizes)]);
    return (struct panel){numbers, WIDE, rows, turn % WIDE};
}

static void try_search(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        struct panel panel = fill_panel(trial, 1 + turn % BLOCK_MAX, turn);
        float importance[BLOCK_MAX];
        float scales[WIDE] = {0};
        for (size_t i = 0; i < BLOCK_MAX; i++)
            importance[i] = (float)(1 + draw(trial) % 100) / 100;
        trial->kernels->search(&panel, importance, &levels[turn % 3 == 0], scales);
        absorb(trial, scales, sizeof scales);
    }
}

static void try_pack(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        struct panel panel = fill_panel(trial, turn % 2 ? 4 : 8, turn);
        float scales[WIDE];
        uint32_t words[WIDE] = {0};
        fill_finite(trial, scales, WIDE, 0.125F);
        trial->kernels->pack(&panel, scales, &levels[turn % 2], words);
        absorb(trial, words, sizeof words);
    }
}

static void try_subtract(struct trial *trial)
{
    for (size_t turn = 0; turn < TURNS; turn++) {
        struct panel panel = fill_panel(trial, turn % 33, turn);
        float factors[BLOCK_MAX];
        float row[WIDE];
        fill_finite(trial, factors, BLOCK_MAX, 1);
        fill_finite(trial, row, WIDE, 1);
        trial->kernels->subtract(&panel, factors, row);
        absorb(trial, row, sizeof row);
    }
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(struct trial *trial);
    } tries[] = {{"halve", try_halve},       {"scale", try_scale},
                 {"widen", try_widen},       {"transpose", try_transpose},
                 {"unhalve", try_unhalve},   {"pair_peaks", try_pair_peaks},
                 {"row_peak", try_row_peak}, {"round_bytes", try_round_bytes},
                 {"weigh", try_weigh},       {"search", try_search},
                 {"pack", try_pack},         {"subtract", try_subtract}};
    _Static_assert(sizeof(struct kernels) == (1 + COUNT_OF(tries)) * sizeof(void *),
                   "each kernel is tried");
    const struct kernels *forms[] = {&portable_kernels, best_kernels()};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        printf("%s", forms[i]->name);
        for (size_t j = 0; j < COUNT_OF(tries); j++) {
            struct trial trial = {.kernels = forms[i], .digest = 1};
            tries[j].run(&trial);
            printf(" %s=%016" PRIx64, tries[j].name, trial.digest);
        }
        putchar('\n');
    }
    return 0;
}
