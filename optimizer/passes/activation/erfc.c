/* Erfc(x) becomes 1 - Erf(x). TensorFlow's exports have it, though it is no ONNX operator. */
#include "optimizer/rewrite/pass.h"

static bool guard(const struct match *m, struct reason *why)
{
    return target_runs(m->context, OP_ERF, match_dtype(m), why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *erf = BUILD(b, OP_ERF, match_value(m, "x"));
    return BUILD(b, OP_SUB, build_scalar(b, match_dtype(m), 1), erf);
}

static const struct rule rules[] = {
    {"Erfc(x)", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass erfc_pass = {
    .info.name = "erfc",
    .info.summary = "Erfc, which no runtime loads, becomes 1 - Erf.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_ACTIVATIONS,
    .rules = rules,
};
