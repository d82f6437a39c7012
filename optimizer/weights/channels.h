/* A weight of floats, taken by output channel. */
#ifndef OPTIMIZER_WEIGHTS_CHANNELS_H
#define OPTIMIZER_WEIGHTS_CHANNELS_H

#include "optimizer/base/dtype.h"
#include "optimizer/weights/blob.h"

/* A weight as groups of `rows` by `columns` runs of elements. Each column is an output channel. */
struct channel_layout {
    size_t channels;
    uint64_t rows, columns, run;
};

struct channels {
    struct blob data;
    enum dtype dtype;
    struct channel_layout layout;
};

/* The largest magnitude in each channel, in the arena. */
const double *channels_peaks(struct arena *arena, const struct channels *weight);

/* Each channel times its factor. `factors` must live as long as the arena. */
struct blob channels_scale(struct arena *arena, const struct channels *weight,
                           const double *factors);

#endif
