/* x/2 * (1 + s(x)), where s is erf(x/sqrt 2) or its tanh approximation, becomes one node. */
#include <math.h>

#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"
#include "optimizer/rewrite/trail.h"

#define TANH_SCALE 0.7978845608028654 /* sqrt(2/pi) */
#define TANH_CUBIC 0.044715

#define FACTORED(s) "prod(#outer, x, sum(#shift, prod(#gain, @" s "(poly(x)))))"
#define MULTIPLIED_OUT(s) "Add(prod(#shift, x), prod(#gain, x, @" s "(poly(x))))"

#define WITH_TENSOR_FACTOR(s) "prod(#outer, x, factor, sum(#shift, prod(#gain, @" s "(poly(x)))))"

/* Both curves are odd, so a falling argument only turns the sign of the gain. */
static double direction(const struct match *m)
{
    return m->polynomial[1] < 0 ? -1 : 1;
}

static double gain(const struct match *m)
{
    return match_scalar(m, "gain") * direction(m);
}

static bool explain_factor(const struct match *m, struct reason *why)
{
    /* With the half in place, the further factor is a gate, and the GELU is judged without it. */
    return match_scalar(m, "outer") * gain(m) == 1 &&
           decline(why, WHY_CONSTANT, "outer factor %s is not a scalar constant",
                   value_label(match_value(m, "factor")));
}

/* A curve of x that comes to gate x looks like a GELU. Tanh has other uses, so it needs its 1. */
static bool explain_gate(const struct match *m, struct reason *why)
{
    struct trail trail;
    if (!trail_to_product(m->root->outputs[0], match_value(m, "argument"), &trail) ||
        (m->root->op == OP_TANH && !trail_has(&trail, trail.count, OP_ADD, OP_SUM)))
        return false;
    for (size_t i = 0; i < trail.count; i++)
        if (op_has(trail.nodes[i]->op, TRAIT_CASTS) &&
            trail.nodes[i]->outputs[0]->dtype != match_dtype(m))
            return decline(why, WHY_TYPE, "%s changes the type inside the GELU",
                           node_label(trail.nodes[i]));
    return decline(
        why, WHY_UNEXPECTED_OP,
        "%s gates its own input at %s, but not with the scalar constants of a GELU alone",
        m->root->type, node_label(trail.nodes[trail.count - 1]));
}

static bool check_outside(const struct match *m, struct reason *why)
{
    enum dtype dtype = match_dtype(m);
    double factor = match_scalar(m, "outer") * gain(m);
    double offset = match_scalar(m, "shift") / gain(m);

    if (!scalar_near(factor, 0.5, dtype, 1))
        return decline(why, WHY_CONSTANT, "outer factor is %g, need 0.5", factor);
    if (!scalar_near(offset, 1, dtype, 1))
        return decline(why, WHY_CONSTANT, "%s offset is %g, need 1", m->anchor->type, offset);
    return match_keeps_rank(m, match_value(m, "x"), why);
}

static bool check_inside(const struct match *m, double scale, double cubic, struct reason *why)
{
    const double *found = m->polynomial;
    const char *type = m->anchor->type;
    enum dtype dtype = match_dtype(m);
    if (!scalar_near(fabs(found[1]), scale, dtype, 2))
        return decline(why, WHY_CONSTANT, "%s scale is %.8g, need %.8g", type, fabs(found[1]),
                       scale);
    if (!scalar_near(found[3] / found[1], cubic, dtype, 3))
        return decline(why, WHY_CONSTANT, "%s cubic factor is %g, need %g", type,
                       found[3] / found[1] + 0.0, cubic);
    if (found[0] != 0 || found[2] != 0)
        return decline(why, WHY_CONSTANT, "%s reads a constant or a square term too", type);
    return true;
}

static bool gelu_guard(const struct match *m, struct reason *why)
{
    return check_outside(m, why) && check_inside(m, M_SQRT1_2, 0, why);
}

static const struct rule gelu_rules[] = {
    {FACTORED("Erf"), .becomes = "Gelu|ms.Gelu(x)", .guard = gelu_guard},
    {MULTIPLIED_OUT("Erf"), .becomes = "Gelu|ms.Gelu(x)", .guard = gelu_guard},
    NEAR_MISS(WITH_TENSOR_FACTOR("Erf"), explain_factor),
    LAST_RESORT("Erf|Erfc(argument)", explain_gate),
    {0},
};

const struct pass gelu_pass = {
    .info.name = "gelu",
    .info.summary = "x/2 * (1 + erf(x/sqrt 2)) becomes Gelu.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "com.microsoft.Gelu com.microsoft.BiasGelu Gelu com.microsoft.FastGelu "
                      "com.microsoft.GemmFastGelu",
    .stage = STAGE_ACTIVATIONS,
    .rules = gelu_rules,
};

static bool fast_gelu_guard(const struct match *m, struct reason *why)
{
    return check_tanh_gelu(m->context, match_value(m, "x"), match_dtype(m), why) &&
           check_outside(m, why) && check_inside(m, TANH_SCALE, TANH_CUBIC, why);
}

static struct value *fast_gelu_rewrite(struct builder *b, const struct match *m)
{
    return build_tanh_gelu(b, match_value(m, "x"));
}

static const struct rule fast_gelu_rules[] = {
    {FACTORED("Tanh"), .guard = fast_gelu_guard, .rewrite = fast_gelu_rewrite},
    {MULTIPLIED_OUT("Tanh"), .guard = fast_gelu_guard, .rewrite = fast_gelu_rewrite},
    NEAR_MISS(WITH_TENSOR_FACTOR("Tanh"), explain_factor),
    LAST_RESORT("Tanh(argument)", explain_gate),
    {0},
};

const struct pass fast_gelu_pass = {
    .info.name = "fast_gelu",
    .info.summary = "The tanh form of GELU becomes FastGelu.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "Gelu com.microsoft.FastGelu com.microsoft.GemmFastGelu",
    .stage = STAGE_ACTIVATIONS,
    .rules = fast_gelu_rules,
};
