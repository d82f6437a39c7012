#include "optimizer/io/quantization.h"

#include <string.h>

/* A smaller int8 tensor is no table of weights. */
#define TABLE_BYTES 256

static const struct {
    const char *type;
    enum quantization quantization;
} operators[] = {
    {"DequantizeLinear", QUANTIZATION_WEIGHTS_8},
    {"GatherBlockQuantized", QUANTIZATION_WEIGHTS_8},
    {"QuantizeLinear", QUANTIZATION_ACTIVATIONS_8},
    {"DynamicQuantizeLinear", QUANTIZATION_ACTIVATIONS_8},
    {"DynamicQuantizeMatMul", QUANTIZATION_ACTIVATIONS_8},
    {"DynamicQuantizeLSTM", QUANTIZATION_ACTIVATIONS_8},
    {"MatMulInteger", QUANTIZATION_ACTIVATIONS_8},
    {"MatMulIntegerToFloat", QUANTIZATION_ACTIVATIONS_8},
    {"MatMulBnb4", QUANTIZATION_WEIGHTS_4},
};

static bool holds(struct wire *wire, struct range range, const char *text)
{
    char found[32];
    size_t size = strlen(text);
    if (range.end - range.at != size || size > sizeof found)
        return false;
    wire_copy(wire, range.at, found, size);
    return memcmp(found, text, size) == 0;
}

static bool sets_8_bits(struct wire *wire, struct range attribute)
{
    bool is_bits = false;
    bool is_8 = false;
    for (struct field field; wire_next(wire, &attribute, &field);) {
        is_bits |= field_of_bytes(&field) == ATTRIBUTE_NAME && holds(wire, field.body, "bits");
        is_8 |= field.number == ATTRIBUTE_INT && field.varint == 8;
    }
    return is_bits && is_8;
}

static enum quantization of_blocks(struct wire *wire, struct range node)
{
    for (struct field field; wire_next(wire, &node, &field);)
        if (field_of_bytes(&field) == NODE_ATTRIBUTE && sets_8_bits(wire, field.body))
            return QUANTIZATION_WEIGHTS_8;
    return QUANTIZATION_WEIGHTS_4;
}

enum quantization quantization_of_node(struct wire *wire, struct range node)
{
    struct range type = {0};
    struct range rest = node;
    for (struct field field; wire_next(wire, &rest, &field);)
        if (field_of_bytes(&field) == NODE_TYPE)
            type = field.body;
    if (holds(wire, type, "MatMulNBits"))
        return of_blocks(wire, node);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (holds(wire, type, operators[i].type))
            return operators[i].quantization;
    return QUANTIZATION_NONE;
}

/* Exporters store masks as uint8, so that type alone says nothing. */
enum quantization quantization_of_tensor(struct wire *wire, struct range tensor)
{
    bool is_table = tensor.end - tensor.at >= TABLE_BYTES;
    uint64_t type = 0;
    for (struct field field; wire_next(wire, &tensor, &field);) {
        is_table |= field.number == TENSOR_EXTERNAL;
        if (field.number == TENSOR_TYPE)
            type = field.varint;
    }
    if (type == DTYPE_I4 || type == DTYPE_U4)
        return QUANTIZATION_WEIGHTS_4;
    return type == DTYPE_I8 && is_table ? QUANTIZATION_WEIGHTS_8 : QUANTIZATION_NONE;
}
