/* FastGelu(x @ weight + bias) becomes GemmFastGelu. */
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    const struct value *weight = match_value(m, "weight");
    if (!gelu_is_tanh(m->root))
        return false;
    if (weight->rank != 2)
        return decline(why, WHY_SHAPE, "the right operand, %s, is not known to be a matrix",
                       value_label(weight));
    if (x->rank < 2)
        return decline(why, WHY_SHAPE, "%s is not known to have rank 2 or more", value_label(x));
    return true;
}

static const struct rule rules[] = {
    {"ms.FastGelu|Gelu(MatMul(x, weight))", .becomes = "ms.GemmFastGelu(x, weight, ...)",
     .guard = guard},
    {0},
};

const struct pass gemm_fast_gelu_pass = {
    .info.name = "gemm_fast_gelu",
    .info.summary = "A MatMul and the FastGelu after it become GemmFastGelu.",
    .info.usable_on = ON_ROCM,
    .info.default_on = ON_ROCM,
    .info.operators = "com.microsoft.GemmFastGelu",
    .stage = STAGE_BIASES,
    .rules = rules,
};
