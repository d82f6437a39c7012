/* Operators whose output has the shape of their first input, or of their inputs broadcast. */
#include "optimizer/shape/families.h"

static const bool keeps_shape[OP_COUNT] = {
    [OP_ABS] = true,
    [OP_ACOS] = true,
    [OP_ACOSH] = true,
    [OP_ASIN] = true,
    [OP_ASINH] = true,
    [OP_ATAN] = true,
    [OP_ATANH] = true,
    [OP_BATCH_NORM] = true,
    [OP_BITWISE_NOT] = true,
    [OP_CEIL] = true,
    [OP_CELU] = true,
    [OP_CLIP] = true,
    [OP_COS] = true,
    [OP_COSH] = true,
    [OP_CUM_SUM] = true,
    [OP_DROPOUT] = true,
    [OP_ELU] = true,
    [OP_ERF] = true,
    [OP_EXP] = true,
    [OP_EXPM1] = true,
    [OP_FLOOR] = true,
    [OP_GELU] = true,
    [OP_GROUP_NORM] = true,
    [OP_HARD_SIGMOID] = true,
    [OP_HARD_SWISH] = true,
    [OP_HARDMAX] = true,
    [OP_IDENTITY] = true,
    [OP_INSTANCE_NORM] = true,
    [OP_LAYER_NORM] = true,
    [OP_LEAKY_RELU] = true,
    [OP_LOG] = true,
    [OP_LOG1P] = true,
    [OP_LOG_SOFTMAX] = true,
    [OP_LP_NORM] = true,
    [OP_LRN] = true,
    [OP_MISH] = true,
    [OP_NEG] = true,
    [OP_NOT] = true,
    [OP_RECIPROCAL] = true,
    [OP_RELU] = true,
    [OP_REVERSE_SEQUENCE] = true,
    [OP_ROTARY] = true,
    [OP_ROUND] = true,
    [OP_SCATTER] = true,
    [OP_SCATTER_ELEMENTS] = true,
    [OP_SCATTER_ND] = true,
    [OP_SELU] = true,
    [OP_SIGMOID] = true,
    [OP_SIGN] = true,
    [OP_SIN] = true,
    [OP_SINH] = true,
    [OP_SOFTMAX] = true,
    [OP_SOFTPLUS] = true,
    [OP_SOFTSIGN] = true,
    [OP_SQRT] = true,
    [OP_SWISH] = true,
    [OP_TAN] = true,
    [OP_TANH] = true,
    [OP_TENSOR_SCATTER] = true,
    [OP_THRESHOLDED_RELU] = true,
    [OP_TRILU] = true,
    [OP_MS_BIAS_GELU] = true,
    [OP_MS_FAST_GELU] = true,
    [OP_MS_GELU] = true,
    [OP_MS_GROUP_NORM] = true,
    [OP_MS_QORDERED_GELU] = true,
    [OP_MS_QORDERED_NORM] = true,
    [OP_MS_QUICK_GELU] = true,
    [OP_MS_ROTARY] = true,
};

static const bool is_arithmetic[OP_COUNT] = {
    [OP_ADD] = true,        [OP_AND] = true,         [OP_BIT_SHIFT] = true, [OP_BITWISE_AND] = true,
    [OP_BITWISE_OR] = true, [OP_BITWISE_XOR] = true, [OP_DIV] = true,       [OP_MAX] = true,
    [OP_MEAN] = true,       [OP_MIN] = true,         [OP_MOD] = true,       [OP_MUL] = true,
    [OP_OR] = true,         [OP_PRELU] = true,       [OP_SUB] = true,       [OP_SUM] = true,
    [OP_XOR] = true,
};

static enum dtype input_type(const struct node *node, size_t index, enum dtype fallback)
{
    const struct value *input = node_input(node, index);
    return input ? input->dtype : fallback;
}

/* The type that the inputs from `first` on must share. */
static enum dtype shared_type(const struct node *node, size_t first)
{
    enum dtype dtype = DTYPE_UNKNOWN;
    for (size_t i = first; i < node->input_count && dtype == DTYPE_UNKNOWN; i++)
        dtype = input_type(node, i, DTYPE_UNKNOWN);
    return dtype;
}

static bool broadcast(const struct node *node, enum dtype dtype)
{
    struct shape shape = input_shape(node, 0);
    for (size_t i = 1; i < node->input_count; i++)
        shape = shape_broadcast(shape, input_shape(node, i));
    value_refine(node->outputs[0], dtype, shape);
    return true;
}

static bool convert(const struct node *node, enum dtype dtype)
{
    value_refine(node->outputs[0], dtype, input_shape(node, 0));
    return true;
}

static bool convert_by_attribute(const struct node *node, const char *name, enum dtype fallback)
{
    int64_t code = node_int(node, name, 0);
    return convert(node, code ? dtype_from_code(code) : fallback);
}

bool infer_elementwise(const struct node *node)
{
    if (keeps_shape[node->op])
        return convert(node, input_type(node, 0, DTYPE_UNKNOWN));
    if (is_arithmetic[node->op])
        return broadcast(node, shared_type(node, 0));
    switch (node->op) {
    case OP_POW:
        return broadcast(node, input_type(node, 0, DTYPE_UNKNOWN));
    case OP_WHERE:
        return broadcast(node, shared_type(node, 1));
    case OP_EQUAL:
    case OP_GREATER:
    case OP_GREATER_OR_EQUAL:
    case OP_LESS:
    case OP_LESS_OR_EQUAL:
    case OP_IS_INF:
    case OP_IS_NAN:
        return broadcast(node, DTYPE_BOOL);
    case OP_CAST:
        return convert_by_attribute(node, "to", DTYPE_UNKNOWN);
    case OP_CAST_LIKE:
    case OP_RMS_NORM:
    case OP_SIMPLIFIED_NORM:
        return convert(node, input_type(node, 1, DTYPE_UNKNOWN));
    case OP_EYE_LIKE:
    case OP_RANDOM_NORMAL_LIKE:
    case OP_RANDOM_UNIFORM_LIKE:
        return convert_by_attribute(node, "dtype", input_type(node, 0, DTYPE_UNKNOWN));
    case OP_QUANTIZE:
    case OP_MS_QUANTIZE:
        return convert_by_attribute(node, "output_dtype", input_type(node, 2, DTYPE_U8));
    case OP_DEQUANTIZE:
    case OP_MS_DEQUANTIZE:
        return convert_by_attribute(node, "output_dtype", input_type(node, 1, DTYPE_UNKNOWN));
    case OP_DYNAMIC_QUANTIZE:
        value_refine(node_output(node, 1), DTYPE_F32, shape_of_rank(0));
        value_refine(node_output(node, 2), DTYPE_U8, shape_of_rank(0));
        return convert(node, DTYPE_U8);
    default:
        return false;
    }
}
