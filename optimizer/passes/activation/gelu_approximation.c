/* The erf form of GELU becomes the tanh form, which is at most 4.7e-4 away. */
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    if (gelu_is_tanh(m->root))
        return false;
    if (m->root->op == OP_MS_BIAS_GELU)
        return target_runs(m->context, OP_MS_FAST_GELU, match_dtype(m), why);
    return check_tanh_gelu(m->context, match_value(m, "x"), match_dtype(m), why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    if (m->root->op == OP_MS_BIAS_GELU)
        return BUILD(b, OP_MS_FAST_GELU, match_value(m, "x"), node_input(m->root, 1));
    return build_tanh_gelu(b, match_value(m, "x"));
}

static const struct rule rules[] = {
    {"Gelu|ms.Gelu|ms.BiasGelu(x)", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass gelu_approximation_pass = {
    .info.name = "gelu_approximation",
    .info.summary = "The erf form of GELU becomes the faster tanh form.",
    .info.lossy = true,
    .info.usable_on = ON_ALL,
    .info.default_on = ON_NONE,
    .info.operators = "Gelu com.microsoft.FastGelu com.microsoft.GemmFastGelu",
    .stage = STAGE_LOSSY,
    .rules = rules,
};
