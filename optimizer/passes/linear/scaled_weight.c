#include "optimizer/passes/linear/scaled_weight.h"

#include <math.h>

struct scaling {
    struct channels source;
    const double *peaks;   /* The source's largest magnitude in each channel. */
    const double *factors; /* NULL for the source itself. */
};

struct key {
    const struct tensor *tensor;
    struct channel_layout layout;
};

static void remember(struct context *context, const struct tensor *tensor, struct scaling *scaling)
{
    struct arena *arena = context->model->arena;
    struct key key = {tensor, scaling->source.layout};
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
        scaling->source = (struct channels){weight->data, weight->dtype, *layout};
        scaling->peaks = channels_peaks(context->model->arena, &scaling->source);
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
    struct tensor *scaled = tensor_create(arena, weight->dtype, weight->dims, weight->rank,
                                          channels_scale(arena, &scaling->source, totals));
    remember(context, scaled, scaling);
    return scaled;
}
