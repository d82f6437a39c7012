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

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(struct trial *trial);
    } tries[] = {{"halve", try_halve},
                 {"scale", try_scale},
                 {"widen", try_widen},
                 {"transpose", try_transpose}};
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
