/* Gelu(x + bias) becomes BiasGelu(x, bias), and its tanh form FastGelu(x, bias). */
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static enum op fused_op(const struct match *m)
{
    return gelu_is_tanh(m->root) ? OP_MS_FAST_GELU : OP_MS_BIAS_GELU;
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *bias = match_value(m, "bias");
    if (!looks_like_bias(bias))
        return false;
    if (node_input(m->root, 1))
        return decline(why, WHY_UNEXPECTED_OP, "the FastGelu has a bias already");
    return target_runs(m->context, fused_op(m), match_dtype(m), why) &&
           check_bias(bias, match_value(m, "x"), why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    return BUILD(b, fused_op(m), match_value(m, "x"),
                 build_last_axes(b, match_value(m, "bias"), 1));
}

static const struct rule rules[] = {
    {"Gelu|ms.Gelu|ms.FastGelu(Add(x, bias))", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass bias_gelu_pass = {
    .info.name = "bias_gelu",
    .info.summary = "Takes the Add of a bias into the GELU after it.",
    .info.usable_on = ON_RUNTIME,
    .info.default_on = ON_RUNTIME,
    .info.operators = "com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.GemmFastGelu",
    .stage = STAGE_BIASES,
    .rules = rules,
};
