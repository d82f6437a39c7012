/* A chain of Max, Min, Relu and Clip with constant bounds becomes one Clip. */
#include "optimizer/rewrite/clamps.h"
#include "optimizer/rewrite/pass.h"

#define BOUNDS_AS_INPUTS_OPSET 11

static bool guard(const struct match *m, struct reason *why)
{
    size_t count = 0;
    for (size_t i = 0; i < m->node_count; i++)
        count += op_clamps(m->nodes[i]->op);
    return count > 1 && target_runs(m->context, OP_CLIP, match_dtype(m), why) &&
           match_keeps_rank(m, match_value(m, "x"), why);
}

/* An infinite bound is written out, since the default would make an infinity finite. */
static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    if (m->context->model->opset >= BOUNDS_AS_INPUTS_OPSET) {
        struct value *low = build_scalar(b, match_dtype(m), m->bounds.low);
        return BUILD(b, OP_CLIP, x, low, build_scalar(b, match_dtype(m), m->bounds.high));
    }
    struct node *node = STAGE(b, OP_CLIP, x);
    stage_float(node, "max", (float)m->bounds.high);
    stage_float(node, "min", (float)m->bounds.low);
    return stage_finish(node);
}

/* It waits, since a clamp may be part of an attention's mask. */
static const struct rule rules[] = {
    {"clamp(x)", .waits = true, .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass clip_pass = {
    .info.name = "clip",
    .info.summary = "A chain of Max, Min, Relu and Clip with constant bounds becomes one Clip.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "Clip",
    .stage = STAGE_BIASES,
    .rules = rules,
};
