/* Reads symmetric int8 operands out of QuantizeLinear and DequantizeLinear nodes. */
#ifndef OPTIMIZER_PASSES_QORDERED_QUANTIZED_H
#define OPTIMIZER_PASSES_QORDERED_QUANTIZED_H

#include "optimizer/rewrite/builder.h"

#define MAX_LAYOUT_STEPS 4

/* The values of the QOrdered operators' order attributes. */
enum { ORDER_COLUMN_MAJOR, ORDER_ROW_MAJOR };

/* Of a Q or DQ node: int8, zero points all 0, and one constant positive float32 scale. */
bool check_per_tensor(const struct node *node, struct reason *why);
struct value *build_tensor_scale(struct builder *b, const struct node *node);

/* Of a node that check_per_tensor() has passed. */
double tensor_scale(const struct node *node);

/* The elements of a float32 constant, or of an int8 or int32 one's DQ, in the scratch arena, or
 * NULL. */
const float *load_reals(const struct value *value);
bool read_dequantized_scalar(const struct value *value, double *scalar);

/* A float value that is a DQ's result, after some Transpose and Reshape nodes. */
struct int8_activation {
    const struct node *dequantize;
    const struct node *steps[MAX_LAYOUT_STEPS]; /* The last comes first. */
    size_t step_count;
};

/* Leaves `why` alone if the value is not quantized at all. */
bool read_int8_activation(const struct value *value, struct int8_activation *out,
                          struct reason *why);
struct value *build_int8_activation(struct builder *b, const struct int8_activation *activation);

/* A float matrix [K,N] that is a constant's DQ, after Transposes and lossless Q/DQ pairs. */
struct int8_weight {
    struct value *stored;
    struct value *scale; /* One element, or one per column. */
    bool is_transposed;  /* It is stored as [N,K]. */
};

/* `is_transposed` says that the value itself is [N,K]. */
bool read_int8_weight(const struct value *value, bool is_transposed, struct int8_weight *out,
                      struct reason *why);

struct blob weight_by_column(struct arena *arena, const struct int8_weight *weight);

/* With dims [K,N] and its bytes by column. It is made once for each stored weight. */
struct value *build_column_major(struct builder *b, const struct int8_weight *weight);

#endif
