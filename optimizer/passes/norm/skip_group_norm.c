/* GroupNorm(x + skip + bias) becomes SkipGroupNorm. The sum may be NCHW, before a Transpose. */
#include "optimizer/ir/order.h"
#include "optimizer/passes/layout/permute.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

#define SUM_OUTPUT 1

static int channel_axis(const struct match *m)
{
    return match_value(m, "layout") ? 1 : 3;
}

/* The kernel repeats a skip over height and width, but not over the batch or the channels. */
static bool skip_fits(const struct value *skip, const struct value *x, int channels)
{
    return has_like_shape(skip, x) ||
           (skip->rank == 4 && !(long_axes(skip, 4) & ~(1U | 1U << channels)) &&
            dim_named_alike(value_dim(skip, 0), value_dim(x, 0)) &&
            dim_equal(value_dim(skip, channels), value_dim(x, channels)));
}

/* Where it is not, the bias stays outside and a shorter pattern takes the rest. */
static bool bias_fits(const struct match *m)
{
    int64_t channels = 0;
    return dim_constant(value_dim(match_value(m, "x"), channel_axis(m)), &channels) &&
           is_per_channel(match_value(m, "bias"), channel_axis(m), channels) &&
           !match_is_needed_elsewhere(m, match_value(m, "inner"));
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *sum = match_value(m, "sum");
    const struct value *x = match_value(m, "x");
    const struct value *skip = match_value(m, "skip");
    const struct node *layout = match_node(m, "layout");
    if ((layout && !permutation_equal(permutation_of(layout), TO_CHANNELS_LAST)) ||
        !node_int(m->root, "channels_last", 1) || (match_value(m, "bias") && !bias_fits(m)))
        return false;
    /* The Add of a constant is no residual. */
    if (x->tensor || skip->tensor ||
        !target_runs(m->context, OP_MS_SKIP_GROUP_NORM, sum->dtype, why))
        return false;
    if (x->rank != 4 || !skip_fits(skip, x, channel_axis(m)))
        return decline(why, WHY_SHAPE,
                       "%s and %s are not known to be images of one shape, up to a size of 1 by 1",
                       value_label(x), value_label(skip));
    for (size_t i = 1; i <= 2; i++)
        if (value_may_depend_on(node_input(m->root, i), sum))
            return decline(why, WHY_SHARED_VALUE, "%s may be computed from the sum",
                           value_label(node_input(m->root, i)));
    return true;
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *sum = match_value(m, "sum");
    struct value *layout = match_value(m, "layout");
    struct value *x = match_value(m, "x");
    struct value *skip = match_value(m, "skip");
    struct value *bias = match_value(m, "bias");
    bool needs_sum = match_is_needed_elsewhere(m, sum);
    bool needs_layout = layout && match_is_needed_elsewhere(m, layout);
    if (layout) {
        x = build_permuted(b, x, TO_CHANNELS_LAST);
        skip = build_permuted(b, skip, TO_CHANNELS_LAST);
    }
    bool is_image = has_like_shape(skip, x);
    x = build_repeated(b, x, skip, layout ? layout : sum, 0);
    skip = build_repeated(b, skip, x, layout ? layout : sum, is_image ? 0 : ~1U);
    if (bias)
        bias = build_reshape(b, bias, INTS(value_count(bias)));
    struct node *node = STAGE(b, OP_MS_SKIP_GROUP_NORM, x, node_input(m->root, 1),
                              node_input(m->root, 2), skip, bias);
    stage_attrs_of(node, m->root);
    struct value *total = needs_sum || needs_layout ? stage_output(b, node, SUM_OUTPUT) : NULL;
    struct value *y = stage_finish(node);
    if (needs_sum)
        builder_replace(b, sum,
                        layout ? build_transpose(b, total, TO_CHANNELS_FIRST.axes, 4) : total);
    if (needs_layout)
        builder_replace(b, layout, total);
    return y;
}

#define BEFORE_GROUP_NORM(terms)                                                                   \
    {"ms.GroupNorm(sum=*Add(" terms "))", .guard = guard, .rewrite = rewrite},                     \
    {                                                                                              \
        "ms.GroupNorm(layout=*Transpose(sum=*Add(" terms ")))", .guard = guard, .rewrite = rewrite \
    }

static const struct rule rules[] = {
    BEFORE_GROUP_NORM("inner=Add(x, skip), bias"),
    BEFORE_GROUP_NORM("inner=Add(x, bias), skip"),
    BEFORE_GROUP_NORM("x, inner=Add(skip, bias)"),
    BEFORE_GROUP_NORM("x, skip"),
    {0},
};

const struct pass skip_group_norm_pass = {
    .info.name = "skip_group_norm",
    .info.summary = "Takes a residual Add, and its bias, into the GroupNorm after it.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_CUDA,
    .info.operators = "com.microsoft.SkipGroupNorm",
    .stage = STAGE_BIASES,
    .rules = rules,
};
