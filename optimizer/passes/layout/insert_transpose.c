/*
 * An embedding [B,C] is added to an NCHW image that then goes channels-last for a GroupNorm. Built
 * as [B,1,1,C] and transposed, it lets the transpose pass, or the runtime, move the whole Add to
 * channels-last and cancel a pair of Transposes.
 */
#include "optimizer/rewrite/pass.h"

static bool adds_trailing_axes(const struct node *unsqueeze)
{
    struct int_list list = node_int_list(unsqueeze, "axes", 1);
    unsigned axes = 0;
    return int_list_axes(&list, unsqueeze->outputs[0]->rank, &axes) && !(axes & 3);
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct node *inner = match_node(m, "inner");
    const struct node *outer = match_node(m, "outer");
    int order[MAX_RANK] = {0};
    if (transpose_permutation(match_node(m, "layout"), order) != 4 || order[0] != 0 ||
        order[1] != 2 || order[2] != 3)
        return decline(why, WHY_LAYOUT, "the Transpose does not go from NCHW to NHWC");
    if (outer->outputs[0]->rank != 4 || !adds_trailing_axes(outer) ||
        (inner && !adds_trailing_axes(inner)))
        return decline(why, WHY_LAYOUT,
                       "the embedding is not known to be unsqueezed at axes 2 and 3");
    return true;
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *last = build_unsqueeze(b, match_value(m, "embedding"), INTS(1, 2));
    builder_replace(b, match_value(m, "outer"), build_transpose(b, last, INTS(0, 3, 1, 2)));
    return NULL;
}

#define BEFORE_GROUP_NORM(x) "ms.GroupNorm(layout=*Transpose(Add(outer=Unsqueeze(" x "), image)))"

static const struct rule rules[] = {
    {BEFORE_GROUP_NORM("inner=Unsqueeze(embedding=Gemm())"), .guard = guard, .rewrite = rewrite},
    {BEFORE_GROUP_NORM("embedding=Gemm()"), .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass insert_transpose_pass = {
    .info.name = "insert_transpose",
    .info.summary =
        "Lays out an embedding before a GroupNorm so that the runtime can cancel Transposes.",
    .info.usable_on = ON_GPU,
    .info.default_on = ON_CUDA,
    .stage = STAGE_LAYOUT,
    .rules = rules,
};
