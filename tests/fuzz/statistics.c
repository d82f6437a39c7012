#include "tests/fuzz/statistics.h"

static void answer(const struct probe *probe, float scale, float *numbers)
{
    size_t channels = (size_t)probe->channels;
    *numbers++ = 1;
    if (probe->kind == PROBE_RANGE || probe->kind == PROBE_CLIP) {
        numbers[0] = -scale;
        numbers[1] = scale * (probe->offset % 5 ? 3 : 1e5F);
    }
    for (size_t i = 0; i < channels; i++) {
        float size = scale * (i % 16 ? 1.0F : 20.0F);
        if (probe->kind == PROBE_MOMENTS) {
            numbers[i * channels + channels - 1] = 0.01F;
            numbers[i * channels + i] = size > 0 ? 1 / size : 1;
        } else {
            numbers[i] = -size;
            numbers[channels + i] = numbers[2 * channels + i] = size;
        }
    }
}

void make_up_statistics(const struct probes *probes, float scale, float *numbers)
{
    for (size_t i = 0; i < probes->count; i++)
        if (i % 11 != 10)
            answer(&probes->items[i], scale, numbers + probes->items[i].offset / sizeof(float));
}
