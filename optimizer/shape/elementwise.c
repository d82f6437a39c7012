/* Operators whose output has the shape of their first input, or of their inputs broadcast. */
#include "optimizer/shape/families.h"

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

bool infer_same(const struct node *node)
{
    return convert(node, input_type(node, 0, DTYPE_UNKNOWN));
}

bool infer_broadcast(const struct node *node)
{
    return broadcast(node, shared_type(node, 0));
}

bool infer_test(const struct node *node)
{
    return broadcast(node, DTYPE_BOOL);
}

bool infer_retyped(const struct node *node)
{
    switch (node->op) {
    case OP_POW:
        return broadcast(node, input_type(node, 0, DTYPE_UNKNOWN));
    case OP_WHERE:
        return broadcast(node, shared_type(node, 1));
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
