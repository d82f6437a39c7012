/* x * sigmoid(alpha * x) becomes QuickGelu(x). With alpha 1 it is SiLU. */
#include "optimizer/rewrite/pass.h"

static bool explain_alpha(const struct match *m, struct reason *why)
{
    const struct value *alpha = match_value(m, "alpha");
    return alpha->tensor &&
           decline(why, WHY_CONSTANT, "alpha, %s, is not a scalar constant", value_label(alpha));
}

static const struct rule rules[] = {
    {"prod(#outer=1, x, @Sigmoid(multiple(#alpha, x)))",
     .becomes = "ms.QuickGelu<alpha = #alpha>(x)"},
    NEAR_MISS("prod(#outer, x, @Sigmoid(prod(#inner, x, alpha)))", explain_alpha),
    {0},
};

const struct pass quick_gelu_pass = {
    .info.name = "quick_gelu",
    .info.summary = "x * sigmoid(alpha * x), SiLU included, becomes QuickGelu.",
    .info.usable_on = ON_RUNTIME,
    .info.default_on = ON_RUNTIME,
    .info.operators = "com.microsoft.QuickGelu",
    .stage = STAGE_ACTIVATIONS,
    .rules = rules,
};
