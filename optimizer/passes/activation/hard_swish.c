/* A line that is clamped to run from 0 to 1 becomes HardSigmoid, and with x as a factor HardSwish.
 */
#include <math.h>

#include "optimizer/rewrite/pass.h"

#define SWISH_SLOPE (1.0 / 6)
#define SWISH_OFFSET 0.5

static double coefficient(const struct match *m, int power)
{
    return match_scalar(m, "outer") * m->polynomial[power];
}

/* Whether it rises from 0 to some ceiling, and takes more nodes than the clamp. */
static bool is_ramp(const struct match *m)
{
    const double *terms = m->polynomial;
    return m->bounds.low == 0 && m->bounds.high > 0 &&
           m->bounds.high < dtype_largest(match_dtype(m)) && terms[2] == 0 && terms[3] == 0 &&
           (terms[0] != 0 || terms[1] != 1 || match_scalar(m, "outer") != 1) &&
           isnormal(dtype_round(match_dtype(m), coefficient(m, 1))) &&
           isfinite(dtype_round(match_dtype(m), coefficient(m, 0)));
}

static double ceiling(const struct match *m)
{
    return match_scalar(m, "outer") * m->bounds.high;
}

static bool sigmoid_guard(const struct match *m, struct reason *why)
{
    return is_ramp(m) && scalar_near(ceiling(m), 1, match_dtype(m), 2) &&
           target_runs(m->context, OP_HARD_SIGMOID, match_dtype(m), why) &&
           match_keeps_rank(m, match_value(m, "x"), why);
}

static bool swish_guard(const struct match *m, struct reason *why)
{
    if (is_ramp(m) && !scalar_near(ceiling(m), 1, match_dtype(m), 2))
        return decline(why, WHY_CONSTANT, "the gate rises to %g, need 1", ceiling(m));
    return sigmoid_guard(m, why);
}

static struct value *sigmoid_rewrite(struct builder *b, const struct match *m)
{
    struct node *node = STAGE(b, OP_HARD_SIGMOID, match_value(m, "x"));
    stage_float(node, "alpha", (float)coefficient(m, 1));
    stage_float(node, "beta", (float)coefficient(m, 0));
    struct value *gated = match_value(m, "gated");
    return gated ? BUILD(b, OP_MUL, gated, stage_finish(node)) : stage_finish(node);
}

static struct value *swish_rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    if (target_has(m->context, OP_HARD_SWISH) &&
        scalar_near(coefficient(m, 1), SWISH_SLOPE, match_dtype(m), 2) &&
        scalar_near(coefficient(m, 0), SWISH_OFFSET, match_dtype(m), 2))
        return BUILD(b, OP_HARD_SWISH, x);
    return BUILD(b, OP_MUL, x, sigmoid_rewrite(b, m));
}

#define RAMP "@clamp(poly(x))"

static const struct rule rules[] = {
    {"prod(#outer, x, " RAMP ")", .guard = swish_guard, .rewrite = swish_rewrite},
    {"either(prod(#outer, " RAMP "), " RAMP ", prod(#outer, gated, " RAMP "))",
     .guard = sigmoid_guard, .rewrite = sigmoid_rewrite},
    {0},
};

const struct pass hard_swish_pass = {
    .info.name = "hard_swish",
    .info.summary = "A spelled-out HardSwish or HardSigmoid becomes that operator.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "HardSwish HardSigmoid",
    .stage = STAGE_BIASES,
    .rules = rules,
};
