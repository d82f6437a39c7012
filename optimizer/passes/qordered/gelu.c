/* Q(Gelu(DQ(x))), both symmetric int8, becomes QOrderedGelu. */
#include "optimizer/passes/qordered/quantized.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    struct int8_activation activation;
    if (!read_int8_activation(match_value(m, "x"), &activation, why) ||
        !check_per_tensor(m->root, why))
        return false;
    if (gelu_is_tanh(match_node(m, "gelu")))
        return decline(why, WHY_TARGET,
                       "QOrderedGelu has only the erf form, and this is the tanh form");
    return target_runs(m->context, OP_MS_QORDERED_GELU, DTYPE_I8, why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct int8_activation activation;
    struct reason unused;
    read_int8_activation(match_value(m, "x"), &activation, &unused);
    struct value *x = build_int8_activation(b, &activation);
    struct value *scale = build_tensor_scale(b, activation.dequantize);
    struct node *node = STAGE(b, OP_MS_QORDERED_GELU, x, scale, build_tensor_scale(b, m->root));
    stage_int(node, "order_X", ORDER_ROW_MAJOR);
    stage_int(node, "order_Y", ORDER_ROW_MAJOR);
    return stage_finish(node);
}

static const struct rule rules[] = {
    {"QuantizeLinear(gelu=@Gelu|ms.Gelu|ms.FastGelu(x))", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass qordered_gelu_pass = {
    .info.name = "qordered_gelu",
    .info.summary = "A GELU between symmetric int8 tensors becomes QOrderedGelu.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_NONE,
    .info.operators = "com.microsoft.QOrderedGelu",
    .stage = STAGE_QUANTIZED,
    .rules = rules,
};
