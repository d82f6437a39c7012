/* With a and b the halves of the last axis of x + bias, a * Gelu(b) becomes BiasSplitGelu. */
#include <inttypes.h>

#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

/* The kernel is compiled for these alone. */
static bool kernel_has_width(int64_t width)
{
    return width == 2560 || width == 5120 || width == 6144 || width == 10240 || width == 12288;
}

static bool is_half(const struct value *part, const struct value *sum, int64_t width, size_t index)
{
    const struct node *node = part->producer;
    struct shape wanted = value_shape(sum);
    struct shape found = value_shape(part);
    wanted.dims[2] = dim_of(width / 2);
    if (!node || !shape_equal(&found, &wanted))
        return false;
    if (node->op == OP_SPLIT)
        return node->output_count == 2 && node->outputs[index] == part;
    struct slicing slicing = slice_analyze(node);
    for (int i = 0; i < 3; i++)
        if (slicing.steps[i] != 1)
            return false;
    return dim_is(slicing.starts[2], (int64_t)index * width / 2);
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *sum = match_value(m, "sum");
    const struct value *left = match_value(m, "left");
    const struct value *right = match_value(m, "right");
    const struct value *bias = match_value(m, "bias");
    bool is_split = value_made_by(left, OP_SPLIT) || value_made_by(right, OP_SPLIT);
    int64_t width = 0;
    if (!looks_like_bias(bias) || (is_split && left->producer != right->producer))
        return false;
    if (gelu_is_tanh(match_node(m, "gate")))
        return decline(why, WHY_UNEXPECTED_OP, "BiasSplitGelu has only the erf form of GELU");
    if (sum->rank != 3 || !dim_constant(value_dim(sum, 2), &width))
        return decline(why, WHY_SHAPE, "%s is not known to have rank 3 and a fixed width",
                       value_label(sum));
    if (!is_half(left, sum, width, 0) || !is_half(right, sum, width, 1))
        return decline(why, WHY_LAYOUT,
                       "the first half of the last axis of %s is not gated by the second",
                       value_label(sum));
    if (!kernel_has_width(width))
        return decline(why, WHY_SHAPE,
                       "the width is %" PRId64 ", need 2560, 5120, 6144, 10240 or 12288", width);
    return check_bias(bias, match_value(m, "x"), why);
}

#define SUM "sum=Add(x, bias)"
#define GATED(left, right) "Mul(" left ", gate=@Gelu|ms.Gelu|ms.FastGelu(" right "))"
#define FUSED "ms.BiasSplitGelu(x, vector(bias))"

static const struct rule rules[] = {
    {GATED("left=Slice(" SUM ")", "right=Slice(sum)"), .becomes = FUSED, .guard = guard},
    {GATED("left=Split(" SUM ")", "right"), .becomes = FUSED, .guard = guard},
    /* The guard declines this one, since the halves are the wrong way round. */
    {GATED("left", "right=Split(" SUM ")"), .becomes = FUSED, .guard = guard},
    {0},
};

const struct pass bias_split_gelu_pass = {
    .info.name = "bias_split_gelu",
    .info.summary = "One half of x + bias times the GELU of the other becomes BiasSplitGelu.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_CUDA,
    .info.operators = "com.microsoft.BiasSplitGelu",
    .stage = STAGE_BIASES,
    .rules = rules,
};
