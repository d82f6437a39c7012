#include "optimizer/opset/changes.h"

#include <string.h>

#include "optimizer/ir/edit.h"

static const char *list_to_input(struct builder *b, struct node *node, const char *name)
{
    const struct attr *list = node_attr(node, name, ATTR_INTS);
    if (node->input_count != 1)
        return "it has the wrong number of inputs";
    if (node_drop_attr(node, name) && !list)
        return "its list of axes or sizes cannot be read";
    if (list && list->count)
        node_set_input(node, 1, build_ints(b, list->ints, list->count));
    return NULL;
}

static const char *axes_to_input(struct builder *b, struct node *node)
{
    return list_to_input(b, node, "axes");
}

static const char *sizes_to_input(struct builder *b, struct node *node)
{
    return list_to_input(b, node, "split");
}

static const char *count_equal_parts(struct builder *b, struct node *node)
{
    (void)b;
    if (!node_input(node, 1))
        stage_int(node, "num_outputs", (int64_t)node->output_count);
    return NULL;
}

/* Without a training_mode input, which did not exist, the ratio has no effect. */
static const char *drop_ratio(struct builder *b, struct node *node)
{
    (void)b;
    const struct value *mask = node_output(node, 1);
    node_drop_attr(node, "ratio");
    return mask && mask->uses ? "its mask is read, which runtimes fill otherwise from 12 on" : NULL;
}

static bool may_be_empty_from(const struct value *x, int first_axis)
{
    for (int axis = first_axis; axis < x->rank; axis++)
        if (!dim_at_least(value_dim(x, axis), 1))
            return true;
    return x->rank < 0;
}

/*
 * Until opset 14 a 0 in a Reshape's target copies the input's dim. This puts a dim in front of the
 * matrix for each of the target's: 0 where that is 0, and else 1.
 */
static struct value *with_zeros_to_copy(struct builder *b, struct value *matrix,
                                        struct value *target)
{
    struct value *parts[] = {BUILD(b, OP_SIGN, target), build_ints(b, INTS(1, 1))};
    return BUILD(b, OP_EXPAND, matrix, build_concat(b, 0, parts, COUNT_OF(parts)));
}

/* Before opset 13, Softmax and its kin ran over every axis from `axis` on. */
static const char *flatten_trailing_axes(struct builder *b, struct node *node)
{
    struct value *x = node_input(node, 0);
    if (node->op == OP_UNKNOWN)
        return "it does not fit its schema";
    int64_t axis = node_int(node, "axis", 1);
    node_drop_attr(node, "axis");
    stage_int(node, "axis", -1);
    if (axis == -1 || (x->rank > 0 && axis == x->rank - 1))
        return NULL;
    struct node *flatten = STAGE(b, OP_FLATTEN, x);
    stage_int(flatten, "axis", axis);
    struct node *rows = STAGE(b, node->op, stage_finish(flatten));
    stage_attrs_of(rows, node);
    struct value *result = stage_finish(rows);
    struct value *dims = BUILD(b, OP_SHAPE, x);
    bool allows_zero = b->graph->model->opset >= 14;
    /* An empty first axis leaves no rows, so there the right 0 is copied. */
    if (!allows_zero && may_be_empty_from(x, axis > 0))
        result = with_zeros_to_copy(b, result, dims);
    struct node *back = STAGE(b, OP_RESHAPE, result, dims);
    if (allows_zero)
        stage_int(back, "allowzero", 1);
    builder_replace(b, node->outputs[0], stage_finish(back));
    return NULL;
}

static const char *omit_empty_scales(struct builder *b, struct node *node)
{
    (void)b;
    if (!strcmp(node_text(node, "coordinate_transformation_mode", ""), "tf_half_pixel_for_nn"))
        return "tf_half_pixel_for_nn is gone from opset 13 on";
    const struct value *sizes = node_input(node, 3);
    struct value *scales = node_input(node, 2);
    if (sizes && (value_count(sizes) > 0 || value_count(scales) == 0)) {
        node_set_input(node, 2, NULL);
        if (scales)
            value_release(scales);
    }
    return NULL;
}

static const char *require_floats(struct builder *b, struct node *node)
{
    (void)b;
    const struct value *x = node_input(node, 0);
    bool is_integer = x && x->dtype != DTYPE_UNKNOWN && !dtype_is_float(x->dtype);
    return is_integer ? "it takes no integers from opset 13 on" : NULL;
}

static const char *require_inference(struct builder *b, struct node *node)
{
    (void)b;
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return "its training outputs differ from opset 14 on";
    node->output_count = node->output_count ? 1 : 0;
    return NULL;
}

static const char *keep_unshifted_corners(struct builder *b, struct node *node)
{
    (void)b;
    if (!node_attr(node, "coordinate_transformation_mode", ATTR_STRING))
        stage_text(node, "coordinate_transformation_mode", "output_half_pixel");
    return NULL;
}

/* "bilinear" and "bicubic" lost their prefix when other ranks were admitted. */
static const char *rename_mode(struct builder *b, struct node *node)
{
    (void)b;
    const char *mode = node_text(node, "mode", "");
    if (!strncmp(mode, "bi", 2)) {
        node_drop_attr(node, "mode");
        stage_text(node, "mode", mode + 2);
    }
    return NULL;
}

static const char *axis_to_input(struct builder *b, struct node *node)
{
    struct value *axis = build_scalar(b, DTYPE_I64, (double)(int32_t)node_int(node, "axis", 1));
    node_drop_attr(node, "axis");
    node_set_input(node, 2, axis);
    return NULL;
}

/* The scale and the bias had an element for each group, and now have one for each channel. */
static const char *spread_over_channels(struct builder *b, struct node *node)
{
    if (node->op == OP_UNKNOWN)
        return "it does not fit its schema";
    struct value *channels = build_slice(b, BUILD(b, OP_SHAPE, node_input(node, 0)), 0, 1, 2);
    struct value *per_group =
        BUILD(b, OP_DIV, channels, build_ints(b, INTS(node_int(node, "num_groups", 1))));
    for (size_t i = 1; i <= 2; i++) {
        struct value *column = build_unsqueeze(b, node_input(node, i), INTS(1));
        node_set_input(node, i, build_reshape(b, BUILD(b, OP_EXPAND, column, per_group), INTS(-1)));
    }
    return NULL;
}

/* From opset 13 on it is a function, whose body cannot be expanded without the attribute. */
static const char *spell_default_axes(struct builder *b, struct node *node)
{
    (void)b;
    if (!node_attr(node, "axes", ATTR_INTS))
        stage_ints(node, "axes", INTS(0, 2, 3));
    return NULL;
}

/* That body has float32 constants, whatever the type of its input. */
static const char *require_float32(struct builder *b, struct node *node)
{
    (void)b;
    const struct value *x = node_input(node, 0);
    bool is_other = x && x->dtype != DTYPE_UNKNOWN && x->dtype != DTYPE_F32;
    return is_other ? "its definition there holds for float32 only" : NULL;
}

static const char *require_other_runtime(struct builder *b, struct node *node)
{
    (void)node;
    if (b->context->options->target == TARGET_ONNX)
        return NULL;
    return "ONNX Runtime has no kernel for it after opset 21";
}

/* The runtime lacks kernels for these in some types, and runs their function bodies up to opset 18.
 */
static const char *require_kernel_for_type(struct builder *b, struct node *node)
{
    const struct value *x = node_input(node, 0);
    if (b->context->options->target == TARGET_ONNX || !x)
        return NULL;
    if (node->op == OP_RELU ? x->dtype == DTYPE_I64 : dtype_is_integer(x->dtype))
        return "ONNX Runtime cannot run it on these integers after opset 18";
    if (node->op != OP_RELU && x->dtype == DTYPE_F64)
        return "ONNX Runtime cannot run it in float64 after opset 18";
    return NULL;
}

/* The changes of one operator are in the order of their opsets. */
static const struct change {
    const char *type;
    int64_t opset;
    const char *(*convert)(struct builder *b, struct node *node);
} changes[] = {
    {"Dropout", 12, drop_ratio},
    {"Erf", 13, require_floats},
    {"Hardmax", 13, flatten_trailing_axes},
    {"LogSoftmax", 13, flatten_trailing_axes},
    {"Softmax", 13, flatten_trailing_axes},
    {"MeanVarianceNormalization", 13, spell_default_axes},
    {"MeanVarianceNormalization", 13, require_float32},
    {"ReduceSum", 13, axes_to_input},
    {"Resize", 13, omit_empty_scales},
    {"Split", 13, sizes_to_input},
    {"Squeeze", 13, axes_to_input},
    {"Unsqueeze", 13, axes_to_input},
    {"BatchNormalization", 14, require_inference},
    {"RoiAlign", 16, keep_unshifted_corners},
    {"MeanVarianceNormalization", 18, require_float32},
    {"ReduceL1", 18, axes_to_input},
    {"ReduceL2", 18, axes_to_input},
    {"ReduceLogSum", 18, axes_to_input},
    {"ReduceLogSumExp", 18, axes_to_input},
    {"ReduceMax", 18, axes_to_input},
    {"ReduceMean", 18, axes_to_input},
    {"ReduceMin", 18, axes_to_input},
    {"ReduceProd", 18, axes_to_input},
    {"ReduceSumSquare", 18, axes_to_input},
    {"Split", 18, count_equal_parts},
    {"Elu", 19, require_kernel_for_type},
    {"HardSigmoid", 19, require_kernel_for_type},
    {"HardSwish", 19, require_kernel_for_type},
    {"LeakyRelu", 19, require_kernel_for_type},
    {"Mish", 19, require_kernel_for_type},
    {"PRelu", 19, require_kernel_for_type},
    {"Relu", 19, require_kernel_for_type},
    {"Selu", 19, require_kernel_for_type},
    {"Softplus", 19, require_kernel_for_type},
    {"Softsign", 19, require_kernel_for_type},
    {"ThresholdedRelu", 19, require_kernel_for_type},
    {"DFT", 20, axis_to_input},
    {"GridSample", 20, rename_mode},
    {"GroupNormalization", 21, spread_over_channels},
    {"Bernoulli", 22, require_other_runtime},
    {"GlobalLpPool", 22, require_other_runtime},
    {"MaxRoiPool", 22, require_other_runtime},
    {"Multinomial", 22, require_other_runtime},
    {"RandomNormal", 22, require_other_runtime},
    {"RandomNormalLike", 22, require_other_runtime},
    {"RandomUniform", 22, require_other_runtime},
    {"RandomUniformLike", 22, require_other_runtime},
    {"RoiAlign", 22, require_other_runtime},
};

const char *opset_convert(struct context *context, struct node *node, int64_t old_opset)
{
    struct builder b = builder_at(context, node);
    const char *obstacle = NULL;
    for (size_t i = 0; i < COUNT_OF(changes) && !obstacle; i++) {
        const struct change *change = &changes[i];
        if (old_opset < change->opset && change->opset <= context->model->opset &&
            !strcmp(change->type, node->type))
            obstacle = change->convert(&b, node);
    }
    builder_commit(&b);
    return obstacle;
}
