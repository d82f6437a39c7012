#include "optimizer/weights/channels.h"

#include <math.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "optimizer/weights/kernels.h"

#define BLOCK_BYTES 32768

/* How many elements from `at` up to `end` are in one run, and whose it is. */
static size_t run_length(const struct channel_layout *layout, uint64_t at, uint64_t end,
                         size_t *channel)
{
    uint64_t run = at / layout->run;
    *channel = run / layout->columns / layout->rows * layout->columns + run % layout->columns;
    return smaller((run + 1) * layout->run, end) - at;
}

static double peak_of(enum dtype dtype, const void *elements, size_t count, double peak)
{
    size_t width = dtype_bits(dtype) / 8;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(dtype == DTYPE_F32
                               ? ((const float *)elements)[i]
                               : dtype_load_real(dtype, (const uint8_t *)elements + i * width));
        peak = size > peak ? size : peak;
    }
    return peak;
}

const double *channels_peaks(struct arena *arena, const struct channels *weight)
{
    double *peaks = NEW(arena, double, weight->layout.channels);
    size_t width = dtype_bits(weight->dtype) / 8;
    uint64_t count = weight->data.size / width;
    float block[BLOCK_BYTES / sizeof(float)];
    for (uint64_t first = 0; first < count; first += BLOCK_BYTES / width) {
        uint64_t end = smaller(count, first + BLOCK_BYTES / width);
        trap_poll(arena->trap);
        blob_load(arena->trap, &weight->data, first * width, block, (end - first) * width);
        for (uint64_t at = first; at < end;) {
            size_t channel = 0;
            size_t length = run_length(&weight->layout, at, end, &channel);
            peaks[channel] = peak_of(weight->dtype, (uint8_t *)block + (at - first) * width, length,
                                     peaks[channel]);
            at += length;
        }
    }
    return peaks;
}

struct scaling {
    struct channels weight;
    const double *factors;
};

static void scale_run(enum dtype dtype, uint8_t *elements, size_t count, double factor)
{
    if (dtype == DTYPE_F32) {
        best_kernels()->scale((void *)elements, count, factor);
        return;
    }
    for (size_t width = dtype_bits(dtype) / 8; count; count--, elements += width)
        dtype_store_real(dtype, dtype_load_real(dtype, elements) * factor, elements);
}

static enum status make_scaled(const struct transform *transform, struct tile tile,
                               const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    const struct scaling *scaling = transform->state;
    size_t width = transform->work_bytes;
    if (blob_read_cells(transform->sources, transform->columns, width, tile, scratch, err))
        return err->status;
    for (uint64_t row = 0; row < tile.rows; row++, scratch += tile.columns * width) {
        uint64_t first = (tile.row + row) * transform->columns + tile.column;
        for (uint64_t at = first; at < first + tile.columns;) {
            size_t channel = 0;
            size_t length = run_length(&scaling->weight.layout, at, first + tile.columns, &channel);
            scale_run(scaling->weight.dtype, scratch + (at - first) * width, length,
                      scaling->factors[channel]);
            at += length;
        }
        memcpy(outputs->at + row * outputs->stride, scratch, tile.columns * width);
    }
    return STATUS_OK;
}

struct blob channels_scale(struct arena *arena, const struct channels *weight,
                           const double *factors)
{
    struct scaling scaling = {*weight, factors};
    struct transform transform = transform_over(&weight->data, dtype_bits(weight->dtype) / 8);
    transform.make = make_scaled;
    transform.state = arena_copy(arena, &scaling, 1, sizeof scaling);
    transform.is_costly = true;
    struct blob scaled;
    transform_describe(arena, transform, &scaled);
    return scaled;
}
