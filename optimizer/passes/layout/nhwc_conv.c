/*
 * A 2-D Conv becomes NhwcConv between two Transposes, with its weight going from OIHW to OHWI.
 * It is done only next to a channels-last tensor or to another such Conv, where Transposes cancel.
 */
#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/layout/permute.h"
#include "optimizer/rewrite/pass.h"
#include "optimizer/weights/rearrange.h"

/* The transform holds each filter whole. */
#define MAX_FILTER_BYTES ((uint64_t)4 << 20)

/* How far a neighbour may be. A Conv with more around it than the steps reach is not alone. */
#define MAX_DISTANCE 8
#define MAX_STEPS 256

/* A weight that several Convs share is rearranged once. */
static struct value *build_weight(struct builder *b, const struct value *weight)
{
    struct value *made = context_recall(b->context, &weight->id, sizeof weight->id);
    if (made)
        return made;
    struct arena *arena = b->graph->model->arena;
    const struct tensor *tensor = value_tensor(weight);
    const int64_t *dims = tensor->dims;
    struct blob data =
        blob_transpose_each(arena, tensor->data, (size_t)dims[1], (size_t)(dims[2] * dims[3]),
                            dtype_bits(tensor->dtype) / 8);
    made = build_tensor_in(
        b, weight->graph,
        tensor_create(arena, tensor->dtype, INTS(dims[0], dims[2], dims[3], dims[1]), data));
    context_remember(b->context, &weight->id, sizeof weight->id, made);
    return made;
}

/* The kernel pads unevenly by cutting a larger result, along the axes of NCHW. */
static bool pads_evenly(const struct node *conv)
{
    const struct attr *pads = node_attr(conv, "pads", ATTR_INTS);
    if (!strncmp(node_text(conv, "auto_pad", ""), "SAME", 4))
        return false;
    return !pads ||
           (pads->count == 4 && pads->ints[0] == pads->ints[2] && pads->ints[1] == pads->ints[3]);
}

static bool check_conv(const struct context *context, const struct node *conv, struct reason *why)
{
    const struct value *weight = node_input(conv, 1);
    struct tensor *tensor = value_tensor(weight);
    if (weight->rank != 4 || !target_runs(context, OP_MS_NHWC_CONV, weight->dtype, why))
        return false;
    if (node_input(conv, 0)->rank != 4)
        return decline(why, WHY_SHAPE, "%s is not known to be an image of rank 4",
                       value_label(node_input(conv, 0)));
    if (!pads_evenly(conv))
        return decline(why, WHY_LAYOUT, "NhwcConv needs the same explicit padding on both sides");
    if (value_is_unsent(weight))
        return decline_unsent(why, weight);
    if (!tensor || !tensor->count || !tensor_open(context->model, tensor) ||
        blob_depth(&tensor->data) >= RECIPE_MAX_DEPTH ||
        tensor->data.size / (uint64_t)tensor->dims[0] > MAX_FILTER_BYTES)
        return decline(why, WHY_CONSTANT,
                       "the weight %s is not a readable constant with filters of at most 4 MiB",
                       value_label(weight));
    return true;
}

struct search {
    const struct context *context;
    const struct graph *graph;
    int steps;
};

/* Whether a Transpose will cancel at the node, or beyond it in the same direction. */
static bool meets_transpose(struct search *s, const struct node *node, bool upstream, int distance)
{
    struct reason unused;
    if (++s->steps > MAX_STEPS)
        return true;
    if (!node || node->graph != s->graph)
        return false;
    if (node->op == OP_CONV)
        return check_conv(s->context, node, &unused);
    if (node->op == OP_TRANSPOSE)
        return permutation_equal(permutation_of(node),
                                 upstream ? TO_CHANNELS_FIRST : TO_CHANNELS_LAST);
    if (distance == MAX_DISTANCE || !node_ignores_layout(s->context, node))
        return false;
    for (size_t i = 0; upstream && i < layout_operand_count(node); i++)
        if (meets_transpose(s, node_input(node, i)->producer, true, distance + 1))
            return true;
    for (const struct use *use = upstream ? NULL : node->outputs[0]->uses; use; use = use->next)
        if (meets_transpose(s, use->node, false, distance + 1))
            return true;
    return false;
}

static bool guard(const struct match *m, struct reason *why)
{
    struct search search = {m->context, m->root->graph, 0};
    if (!check_conv(m->context, m->root, why))
        return false;
    if (meets_transpose(&search, node_input(m->root, 0)->producer, true, 0))
        return true;
    FOR_EACH_USE (use, m->root->outputs[0])
        if (meets_transpose(&search, use->node, false, 0))
            return true;
    return decline(why, WHY_LAYOUT,
                   "no neighbour is channels-last, so NhwcConv would only add two Transposes");
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *x = build_permuted(b, node_input(m->root, 0), TO_CHANNELS_LAST);
    struct value *weight = build_weight(b, node_input(m->root, 1));
    struct node *node = STAGE(b, OP_MS_NHWC_CONV, x, weight, node_input(m->root, 2));
    stage_attrs_of(node, m->root);
    return build_transpose(b, stage_finish(node), TO_CHANNELS_FIRST.axes, 4);
}

static const struct rule rules[] = {
    {"Conv(x)", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass nhwc_conv_pass = {
    .info.name = "nhwc_conv",
    .info.is_tuned = true,
    .info.summary = "A 2-D Conv becomes the channels-last NhwcConv.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_CUDA,
    .info.operators = "com.microsoft.NhwcConv",
    .stage = STAGE_LAYOUT,
    .rules = rules,
};
