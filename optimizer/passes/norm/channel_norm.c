/* A layer norm over one inner axis becomes LayerNormalization between two Transposes. */
#include "optimizer/passes/norm/formula.h"

/* The kernel pays for each row, so short rows are faster spelled out. See docs/performance.md. */
#define MIN_CHANNELS 16

/* The one axis that is normalized, unless it is the last. Else -1. */
static int channel_axis(const struct match *m)
{
    const struct value *x = match_value(m, "x");
    unsigned axes = norm_axes(m);
    if (__builtin_popcount(axes) != 1 || axes >> (x->rank - 1))
        return -1;
    return __builtin_ctz(axes);
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    int axis = channel_axis(m);
    int64_t channels = 0;
    if (axis < 0 || !parameters_lie_along(m, axis) ||
        !target_runs(m->context, OP_LAYER_NORM, norm_type(m), why))
        return false;
    if (!dim_constant(value_dim(x, axis), &channels) || channels < MIN_CHANNELS ||
        channels > MAX_ONES)
        return decline(
            why, WHY_NO_GAIN,
            "axis %d of %s needs a fixed length from %d to %d to be worth two Transposes", axis,
            value_label(x), MIN_CHANNELS, MAX_ONES);
    return check_formula(m, why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    int axis = channel_axis(m);
    int rank = x->rank;
    int64_t to_last[MAX_RANK] = {0};
    int64_t back[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        to_last[i] = i == rank - 1 ? axis : i + (i >= axis);
        back[to_last[i]] = i;
    }
    x = build_transpose(b, build_cast(b, x, norm_type(m)), to_last, (size_t)rank);
    struct value *gamma = build_parameter_along(b, m, "gamma", axis, 1);
    struct value *beta = build_parameter_along(b, m, "beta", axis, 0);
    struct node *node = STAGE(b, OP_LAYER_NORM, x, gamma, beta);
    stage_int(node, "axis", -1);
    stage_float(node, "epsilon", (float)match_scalar(m, "epsilon"));
    return build_cast(b, build_transpose(b, stage_finish(node), back, (size_t)rank),
                      match_dtype(m));
}

static const struct rule rules[] = {
    CENTRED_RULES(.guard = guard, .rewrite = rewrite),
    {0},
};

const struct pass channel_norm_pass = {
    .info.name = "channel_norm",
    .info.summary = "A channels-first layer norm becomes LayerNormalization between Transposes.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_CPU, /* Where it was measured. */
    .info.operators = "LayerNormalization",
    .stage = STAGE_ACTIVATIONS,
    .rules = rules,
};
