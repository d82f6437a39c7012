/* A weight times one factor for each output channel, as a recipe. */
#ifndef OPTIMIZER_PASSES_LINEAR_SCALED_WEIGHT_H
#define OPTIMIZER_PASSES_LINEAR_SCALED_WEIGHT_H

#include "optimizer/target/context.h"
#include "optimizer/weights/channels.h"

/*
 * The largest magnitude that scaled_weight() would hold before rounding. The tensor is an opened,
 * non-empty one of floats. It is read once per job, a block at a time.
 */
double scaled_weight_peak(struct context *context, const struct tensor *weight,
                          const struct channel_layout *layout, const double *factors);

/* Scaling the result again multiplies the factors, so the recipe grows no deeper. */
struct tensor *scaled_weight(struct context *context, const struct tensor *weight,
                             const struct channel_layout *layout, const double *factors);

#endif
