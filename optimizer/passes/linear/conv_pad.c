#include "optimizer/passes/linear/conv_pad.h"

#include <string.h>

#include "optimizer/ir/edit.h"

/* What the Pad puts before and after each axis. */
static bool read_margins(const struct node *pad, int rank, int64_t margins[2][MAX_RANK])
{
    struct int_list pads = node_int_list(pad, "pads", 1);
    struct int_list axes = node_int_list(pad, NULL, 3);
    size_t count = axes.given ? axes.count : (size_t)rank;
    unsigned bits = 0;
    if (rank < 3 || !pads.known || pads.count != 2 * count ||
        (axes.given && !int_list_axes(&axes, rank, &bits)))
        return false;
    for (size_t i = 0; i < count; i++) {
        int axis = (int)i;
        if (axes.given)
            axis = axis_within(dim_resolve(int_list_at(&axes, i)).constant, rank);
        if (!dim_constant(int_list_at(&pads, i), &margins[0][axis]) ||
            !dim_constant(int_list_at(&pads, count + i), &margins[1][axis]))
            return false;
    }
    return true;
}

static bool is_size(int64_t number)
{
    return number >= 0 && number <= LARGEST_DIM;
}

/* -1 if the attribute is there without `count` entries. */
static int64_t entry(const struct node *conv, const char *name, size_t count, size_t index,
                     int64_t fallback)
{
    const struct attr *attr = node_attr(conv, name, ATTR_INTS);
    return !attr ? fallback : attr->count == count ? attr->ints[index] : -1;
}

static int rank_of(const struct match *m)
{
    int rank = node_input(m->root, 1)->rank;
    return rank == RANK_UNKNOWN ? match_value(m, "x")->rank : rank;
}

/* A ConvTranspose's pads crop its output, which each zero of input lengthens by one stride. */
static bool merge_pads(const struct match *m, int64_t *pads, struct reason *why)
{
    const struct node *pad = match_node(m, "padded");
    int64_t margins[2][MAX_RANK] = {0};
    if (!read_margins(pad, rank_of(m), margins))
        return decline(why, WHY_CONSTANT, "the widths of %s are not known", node_label(pad));
    size_t spatial = (size_t)rank_of(m) - 2;
    for (size_t i = 0; i < 2 * spatial; i++) {
        const int64_t *side = margins[i / spatial];
        int64_t margin = side[2 + i % spatial];
        if (side[0] || side[1] || !is_size(margin))
            return decline(why, WHY_LAYOUT, "%s crops, or pads the batch or the channels",
                           node_label(pad));
        int64_t own = entry(m->root, "pads", 2 * spatial, i, 0);
        int64_t stride = entry(m->root, "strides", spatial, i % spatial, 1);
        if (!is_size(own) || !is_size(stride))
            return false;
        pads[i] = m->root->op == OP_CONV ? own + margin : own - margin * stride;
        if (pads[i] < 0)
            return decline(why, WHY_LAYOUT, "%s adds more than the ConvTranspose crops",
                           node_label(pad));
    }
    return true;
}

bool conv_pad_guard(const struct match *m, struct reason *why)
{
    const struct node *pad = match_node(m, "padded");
    const struct value *filler = node_input(pad, 2);
    double fill = node_float(pad, "value", 0);
    if (strcmp(node_text(pad, "mode", "constant"), "constant") != 0)
        return false;
    for (size_t i = 1; i < pad->input_count; i++)
        if (value_is_unsent(node_input(pad, i)))
            return decline_unsent(why, node_input(pad, i));
    if ((filler && !value_scalar(filler, &fill)) || fill != 0)
        return decline(why, WHY_CONSTANT, "%s is not known to pad with zeros", node_label(pad));
    const char *automatic = node_text(m->root, "auto_pad", "NOTSET");
    bool is_unpadded = !strcmp(automatic, "VALID") && !node_attr(m->root, "pads", ATTR_INTS);
    if ((strcmp(automatic, "NOTSET") != 0 && !is_unpadded) ||
        node_attr(m->root, "output_shape", ATTR_INTS))
        return decline(why, WHY_LAYOUT, "the convolution derives its pads from its input's size");
    int64_t pads[2 * MAX_RANK];
    return merge_pads(m, pads, why);
}

struct value *conv_pad_rewrite(struct builder *b, const struct match *m)
{
    int64_t pads[2 * MAX_RANK] = {0};
    struct reason unused;
    merge_pads(m, pads, &unused);
    struct node *node =
        STAGE(b, m->root->op, match_value(m, "x"), node_input(m->root, 1), node_input(m->root, 2));
    stage_attrs_of(node, m->root);
    node_drop_attr(node, "pads");
    node_drop_attr(node, "auto_pad");
    stage_ints(node, "pads", pads, 2 * ((size_t)rank_of(m) - 2));
    return stage_finish(node);
}
