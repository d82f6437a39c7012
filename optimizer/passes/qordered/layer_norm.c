/* Q(LayerNormalization(DQ(x))), both symmetric int8, becomes QOrderedLayerNormalization. */
#include "optimizer/passes/qordered/quantized.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

/* The kernel reads four elements at a time, and sums their squares in an int32. */
#define WIDTH_STEP 4
#define MAX_WIDTH 65536

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    const struct node *norm = match_node(m, "norm");
    struct int8_activation activation;
    int64_t width = 0;
    if (!read_int8_activation(x, &activation, why) || !check_per_tensor(m->root, why))
        return false;
    if (x->rank != 3)
        return decline(why, WHY_SHAPE, "%s is not known to have rank 3", value_label(x));
    if (axis_within(node_int(norm, "axis", -1), x->rank) != x->rank - 1)
        return decline(why, WHY_LAYOUT, "the norm covers more than the last axis");
    if (!dim_constant(value_dim(x, -1), &width) || width % WIDTH_STEP || width > MAX_WIDTH)
        return decline(why, WHY_SHAPE,
                       "the last axis of %s is not known to be a multiple of %d up to %d",
                       value_label(x), WIDTH_STEP, MAX_WIDTH);
    return check_bias(node_input(norm, 1), x, why) &&
           (!node_input(norm, 2) || check_bias(node_input(norm, 2), x, why)) &&
           target_runs(m->context, OP_MS_QORDERED_NORM, DTYPE_I8, why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    const struct node *norm = match_node(m, "norm");
    struct int8_activation activation;
    struct reason unused;
    read_int8_activation(match_value(m, "x"), &activation, &unused);

    struct value *inputs[5] = {build_int8_activation(b, &activation)};
    inputs[1] = build_tensor_scale(b, activation.dequantize);
    inputs[2] = build_last_axes(b, node_input(norm, 1), 1);
    inputs[3] = build_last_axes(b, node_input(norm, 2), 1);
    inputs[4] = build_tensor_scale(b, m->root);
    struct node *node = stage_node(b, OP_MS_QORDERED_NORM, inputs, COUNT_OF(inputs));
    stage_int(node, "axis", -1);
    stage_float(node, "epsilon", norm_epsilon(norm));
    stage_int(node, "order_X", ORDER_ROW_MAJOR);
    stage_int(node, "order_Y", ORDER_ROW_MAJOR);
    return stage_finish(node);
}

static const struct rule rules[] = {
    {"QuantizeLinear(norm=@LayerNormalization(x))", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass qordered_layer_norm_pass = {
    .info.name = "qordered_layer_norm",
    .info.summary =
        "A layer norm between symmetric int8 tensors becomes QOrderedLayerNormalization.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_NONE,
    .info.operators = "com.microsoft.QOrderedLayerNormalization",
    .stage = STAGE_QUANTIZED,
    .rules = rules,
};
