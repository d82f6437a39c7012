/* Valid float16 and int8 forms that ONNX Runtime gets wrong, though their float32 twins work. */
#include "optimizer/passes/detours/faults.h"

#include <math.h>

#include "optimizer/rewrite/builder.h"
#include "optimizer/target/target.h"

#define HALF_EXTREMUM_OPSET 12 /* Before it, the runtime computes Max and Min in float32. */
#define OUTPUT_DTYPE_OPSET 21

static bool broadcasts(const struct node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (!value_same_shape(node_input(node, 0), node_input(node, i)))
            return true;
    return false;
}

static bool is_bound(const struct value *value)
{
    return value->rank == 0 && value_tensor(value);
}

/* Clip's other bound is written out, since its default would turn an infinity into 65504. */
static struct value *build_extremum(struct builder *b, enum op op, struct value *x, struct value *y)
{
    if (is_bound(x) || is_bound(y)) {
        struct value *bound = is_bound(y) ? y : x;
        struct value *data = is_bound(y) ? x : y;
        struct value *open = build_scalar(b, DTYPE_F16, op == OP_MAX ? INFINITY : -INFINITY);
        return op == OP_MAX ? BUILD(b, OP_CLIP, data, bound, open)
                            : BUILD(b, OP_CLIP, data, open, bound);
    }
    struct value *wins = op == OP_MAX ? BUILD(b, OP_LESS, x, y) : BUILD(b, OP_LESS, y, x);
    return BUILD(b, OP_WHERE, BUILD(b, OP_OR, wins, BUILD(b, OP_IS_NAN, y)), y, x);
}

/* The old float16 kernels write past the end of their output when they broadcast. */
static void respell_extremum(struct context *context, struct node *node)
{
    if (node->outputs[0]->dtype != DTYPE_F16 || context->model->opset < HALF_EXTREMUM_OPSET ||
        !broadcasts(node))
        return;
    if (target_allows(context, FORM_HALF_BROADCAST_EXTREMUM)) {
        target_note(context, node, FORM_HALF_BROADCAST_EXTREMUM);
        return;
    }
    struct builder b = builder_at(context, node);
    struct value *result = node_input(node, 0);
    for (size_t i = 1; i < node->input_count; i++)
        result = build_extremum(&b, node->op, result, node_input(node, i));
    builder_rewrite(&b, node->outputs[0], result);
}

static bool is_int8_activation(const struct node *dequantize)
{
    const struct value *data = node_input(dequantize, 0);
    const struct value *scale = node_input(dequantize, 1);
    return data->dtype == DTYPE_I8 && !value_tensor(data) && node_input(dequantize, 2) &&
           value_tensor(scale) && value_count(scale) == 1 && !node_int(dequantize, "block_size", 0);
}

static bool is_only_quantized(const struct value *value)
{
    FOR_EACH_USE (use, value)
        if (!use->node || use->node->op != OP_QUANTIZE)
            return false;
    return true;
}

/*
 * After such a node the runtime adds a QuantizeLinear whose output_dtype is int8. It then turns the
 * zero point into uint8, and refuses its own work. Moving the bytes first gives the same numbers.
 */
static void dequantize_later(struct context *context, struct node *node)
{
    const struct node *dequantize = value_made_by(node_input(node, 0), OP_DEQUANTIZE);
    if (context->model->opset < OUTPUT_DTYPE_OPSET || !dequantize ||
        !is_int8_activation(dequantize) || is_only_quantized(node->outputs[0]))
        return;
    struct builder b = builder_at(context, node);
    struct node *moved = STAGE(&b, node->op, node_input(dequantize, 0), node_input(node, 1),
                               node_input(node, 2), node_input(node, 3), node_input(node, 4));
    stage_attrs_of(moved, node);
    struct node *later = STAGE(&b, OP_DEQUANTIZE, stage_finish(moved), node_input(dequantize, 1),
                               node_input(dequantize, 2));
    stage_attrs_of(later, dequantize);
    builder_rewrite(&b, node->outputs[0], stage_finish(later));
}

void avoid_type_faults(struct context *context, struct node *node, void *data)
{
    (void)data;
    if (node->op == OP_MAX || node->op == OP_MIN)
        respell_extremum(context, node);
    else if (op_has(node->op, TRAIT_REQUANTIZED))
        dequantize_later(context, node);
}
