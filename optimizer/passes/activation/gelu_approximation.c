/* The erf form of GELU becomes the tanh form, which is at most 4.7e-4 away. */
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    return !gelu_is_tanh(m->root) &&
           check_tanh_gelu(m->context, match_value(m, "x"), match_dtype(m), why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    return build_tanh_gelu(b, match_value(m, "x"));
}

static const struct rule rules[] = {
    {"Gelu|ms.Gelu(x)", .guard = guard, .rewrite = rewrite},
    {"ms.BiasGelu(x)", .becomes = "ms.FastGelu(x, ...)"},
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
