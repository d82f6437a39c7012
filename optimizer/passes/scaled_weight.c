#include "optimizer/passes/scaled_weight.h"

#include <math.h>
#include <string.h>

#define BLOCK_BYTES 32768

struct scaling {
    const struct tensor *source;
    struct channel_layout layout;
    const double *peaks;   /* The source's largest magnitude in each channel. */
    const double *factors; /* NULL for the source itself. */
};

/* Whole elements of the source, from the one at `first` on. */
struct block {
    uint64_t first;
    size_t count, width;
    union {
        uint8_t bytes[BLOCK_BYTES];
        float singles[BLOCK_BYTES / sizeof(float)];
    };
};

/* Reads as many of the elements from `first` up to `end` as fit. */
static enum status read_block(const struct tensor *source, uint64_t first, uint64_t end,
                              struct block *block, struct error *err)
{
    block->first = first;
    block->width = dtype_bits(source->dtype) / 8;
    block->count = BLOCK_BYTES / block->width;
    if (block->count > end - first)
        block->count = end - first;
    return blob_read(&source->data, first * block->width, block->bytes, block->count * block->width,
                     err);
}

/* Where the run that holds the block's element `at` ends in the block, and whose it is. */
static size_t run_end(const struct channel_layout *layout, const struct block *block, size_t at,
                      size_t *channel)
{
    uint64_t run = (block->first + at) / layout->run;
    uint64_t end = (run + 1) * layout->run - block->first;
    *channel = run / layout->columns / layout->rows * layout->columns + run % layout->columns;
    return end < block->count ? end : block->count;
}

static double element(const struct block *block, enum dtype dtype, size_t at)
{
    return dtype == DTYPE_F32 ? block->singles[at]
                              : dtype_load_real(dtype, block->bytes + at * block->width);
}

static void scale_block(const struct scaling *scaling, struct block *block)
{
    enum dtype dtype = scaling->source->dtype;
    for (size_t at = 0; at < block->count;) {
        size_t channel = 0;
        size_t end = run_end(&scaling->layout, block, at, &channel);
        double factor = scaling->factors[channel];
        if (dtype == DTYPE_F32)
            for (; at < end; at++)
                block->singles[at] = (float)(block->singles[at] * factor);
        for (; at < end; at++)
            dtype_store_real(dtype, element(block, dtype, at) * factor,
                             block->bytes + at * block->width);
    }
}

static enum status compute(const void *state, uint64_t offset, uint8_t *out, size_t size,
                           struct error *err)
{
    const struct scaling *scaling = state;
    size_t width = dtype_bits(scaling->source->dtype) / 8;
    uint64_t end = (offset + size + width - 1) / width;
    struct block block;
    while (size) {
        enum status status = read_block(scaling->source, offset / width, end, &block, err);
        if (status)
            return status;
        scale_block(scaling, &block);
        size_t ready = block.count * width - offset % width;
        ready = ready < size ? ready : size;
        memcpy(out, block.bytes + offset % width, ready);
        out += ready;
        offset += ready;
        size -= ready;
    }
    return STATUS_OK;
}

static const double *find_peaks(struct model *model, const struct tensor *weight,
                                const struct channel_layout *layout)
{
    double *peaks = NEW(model->arena, double, layout->channels);
    uint64_t count = (uint64_t)weight->count;
    struct block block;
    for (uint64_t first = 0; first < count; first += block.count) {
        trap_poll(model->trap);
        trap_check(model->trap, read_block(weight, first, count, &block, &model->trap->error));
        for (size_t at = 0; at < block.count;) {
            size_t channel = 0;
            size_t end = run_end(layout, &block, at, &channel);
            for (; at < end; at++) {
                double size = fabs(element(&block, weight->dtype, at));
                if (size > peaks[channel])
                    peaks[channel] = size;
            }
        }
    }
    return peaks;
}

struct key {
    const struct tensor *tensor;
    struct channel_layout layout;
};

static void remember(struct context *context, const struct tensor *tensor, struct scaling *scaling)
{
    struct arena *arena = context->model->arena;
    struct key key = {tensor, scaling->layout};
    context->memory->arena = arena;
    table_set(context->memory, arena_copy(arena, &key, 1, sizeof key), sizeof key, scaling);
}

static const struct scaling *scaling_of(struct context *context, const struct tensor *weight,
                                        const struct channel_layout *layout)
{
    struct key key = {weight, *layout};
    struct scaling *scaling = table_get(context->memory, &key, sizeof key);
    if (!scaling) {
        scaling = NEW(context->model->arena, struct scaling, 1);
        *scaling =
            (struct scaling){weight, *layout, find_peaks(context->model, weight, layout), NULL};
        remember(context, weight, scaling);
    }
    return scaling;
}

static double total_factor(const struct scaling *scaling, const double *factors, size_t channel)
{
    return factors[channel] * (scaling->factors ? scaling->factors[channel] : 1);
}

double scaled_weight_peak(struct context *context, const struct tensor *weight,
                          const struct channel_layout *layout, const double *factors)
{
    const struct scaling *scaling = scaling_of(context, weight, layout);
    double peak = 0;
    for (size_t i = 0; i < layout->channels; i++) {
        double size = scaling->peaks[i] * fabs(total_factor(scaling, factors, i));
        peak = isnan(size) ? INFINITY : fmax(peak, size);
    }
    return peak;
}

struct tensor *scaled_weight(struct context *context, const struct tensor *weight,
                             const struct channel_layout *layout, const double *factors)
{
    struct arena *arena = context->model->arena;
    struct scaling *scaling =
        arena_copy(arena, scaling_of(context, weight, layout), 1, sizeof *scaling);
    double *totals = NEW(arena, double, layout->channels);
    for (size_t i = 0; i < layout->channels; i++)
        totals[i] = total_factor(scaling, factors, i);
    scaling->factors = totals;
    const struct blob *source = &scaling->source->data;
    struct tensor *scaled =
        tensor_create(arena, weight->dtype, weight->dims, weight->rank,
                      blob_computed(arena, source->size, blob_depth(source), compute, scaling));
    remember(context, scaled, scaling);
    return scaled;
}
