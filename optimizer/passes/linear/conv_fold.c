/* A convolution takes in the padding before it, and the norm or the arithmetic after it. */
#include "optimizer/passes/linear/channel_fold.h"
#include "optimizer/passes/linear/conv_pad.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool read_layout(const struct node *conv, struct channel_layout *layout)
{
    struct shape shape = value_shape(node_input(conv, 1));
    int64_t dims[MAX_RANK];
    if (shape.rank < 3 || !shape_constants(&shape, dims) ||
        dims_product(dims, (size_t)shape.rank) < 1)
        return false;
    uint64_t kernel = (uint64_t)dims_product(dims + 2, (size_t)shape.rank - 2);
    uint64_t first = (uint64_t)dims[0];
    uint64_t second = (uint64_t)dims[1];
    int64_t groups = node_int(conv, "group", 1);
    if (groups < 1 || dims[0] % groups)
        return false;
    /* Conv has [out, in / groups, ...], and ConvTranspose [in, out / groups, ...]. */
    if (conv->op == OP_CONV)
        *layout = (struct channel_layout){first, 1, first, second * kernel};
    else
        *layout = (struct channel_layout){second * (uint64_t)groups, first / (uint64_t)groups,
                                          second, kernel};
    return layout->channels <= MAX_CHANNELS;
}

static bool read_layer(const struct node *conv, struct layer *layer)
{
    struct value *weight = node_input(conv, 1);
    *layer = (struct layer){
        weight,        node_input(conv, 2), 1, .rank = weight->rank, .axis = 1 - weight->rank,
        .bias_rank = 1};
    return read_layout(conv, &layer->layout);
}

static bool guard(const struct match *m, struct reason *why)
{
    struct layer layer;
    bool is_kernel = read_layer(match_node(m, "conv"), &layer);
    /* A quantized convolution stays as its quantizer left it. */
    if (is_dequantized(layer.weight) || !dtype_is_float(layer.weight->dtype) ||
        !fold_is_near(m, match_value(m, "conv")))
        return false;
    if (!is_kernel)
        return decline(why, WHY_SHAPE, "%s is not known to be a kernel with 1 to %d channels",
                       value_label(layer.weight), MAX_CHANNELS);
    return fold_check(m, &layer, why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    const struct node *conv = match_node(m, "conv");
    struct layer layer;
    read_layer(conv, &layer);
    fold_build(b, m, &layer);
    struct node *node = STAGE(b, conv->op, node_input(conv, 0), layer.weight, layer.bias);
    stage_attrs_of(node, conv);
    return stage_finish(node);
}

static const struct rule rules[] = {
    {CONV_PAD_PATTERN, .guard = conv_pad_guard, .rewrite = conv_pad_rewrite},
    {"BatchNormalization(conv=Conv|ConvTranspose())", .guard = guard, .rewrite = rewrite},
    {"Add|Sub|Mul|Div(conv=Conv|ConvTranspose(), k)", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass conv_fold_pass = {
    .info.name = "conv_fold",
    .info.summary =
        "Takes BatchNormalization, constant Mul and Add, and zero Pad into a convolution.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "Conv ConvTranspose com.microsoft.NhwcConv",
    .stage = STAGE_LINEAR,
    .rules = rules,
};
