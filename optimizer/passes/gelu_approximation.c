/* The erf form of GELU becomes the tanh form, which is at most 4.7e-4 away. */
#include "optimizer/passes/catalogue.h"
#include "optimizer/passes/operands.h"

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

const struct rule gelu_approximation_rules[] = {
    {"Gelu|ms.Gelu|ms.BiasGelu(x)", .guard = guard, .rewrite = rewrite},
    {0},
};
