/* x * sigmoid(alpha * x) becomes QuickGelu(x). With alpha 1 it is SiLU. */
#include <math.h>

#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    const double *argument = m->polynomial;
    if (!target_runs(m->context, OP_MS_QUICK_GELU, match_dtype(m), why))
        return false;
    if (match_scalar(m, "outer") != 1)
        return decline(why, WHY_CONSTANT, "outer factor is %g, need 1", match_scalar(m, "outer"));
    if (argument[0] != 0 || argument[2] != 0 || argument[3] != 0 ||
        !isfinite(dtype_round(DTYPE_F32, argument[1])))
        return decline(why, WHY_CONSTANT, "Sigmoid reads no plain multiple of %s",
                       value_label(match_value(m, "x")));
    return match_keeps_rank(m, match_value(m, "x"), why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct node *node = STAGE(b, OP_MS_QUICK_GELU, match_value(m, "x"));
    stage_float(node, "alpha", (float)m->polynomial[1]);
    return stage_finish(node);
}

static bool explain_alpha(const struct match *m, struct reason *why)
{
    const struct value *alpha = match_value(m, "alpha");
    return alpha->tensor &&
           decline(why, WHY_CONSTANT, "alpha, %s, is not a scalar constant", value_label(alpha));
}

static const struct rule rules[] = {
    {"prod(#outer, x, @Sigmoid(poly(x)))", .guard = guard, .rewrite = rewrite},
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
