/* Builds the QOrderedAttention node that a plan describes. */
#include "optimizer/passes/attention/int8.h"

/* The first of each kind. Those of the operands come in threes. */
enum {
    INPUT,
    INPUT_SCALE,
    OPERAND_SCALES,
    WEIGHTS = OPERAND_SCALES + OPERAND_COUNT,
    WEIGHT_SCALES = WEIGHTS + OPERAND_COUNT,
    BIASES = WEIGHT_SCALES + OPERAND_COUNT,
    SCORE_SCALE = BIASES + OPERAND_COUNT,
    PROBABILITY_SCALE,
    RESULT_SCALE,
    KEY_MASK,
    INPUT_COUNT
};

/* The operand's columns of a vector, times `factor`. A missing vector is all zeros. */
static struct value *build_columns(struct builder *b, const struct plan *plan, int operand,
                                   const float *reals, double factor)
{
    struct arena *arena = b->graph->model->arena;
    const struct projection *p = &plan->projections[operand];
    int64_t count = plan->heads * p->head_size;
    uint8_t *bytes = NEW(arena, uint8_t, 4 * (size_t)count);
    for (int64_t i = 0; reals && i < count; i++) {
        int64_t column = p->first + i / p->head_size * p->head_stride + i % p->head_size;
        dtype_store_real(DTYPE_F32, reals[column] * factor, bytes + 4 * i);
    }
    return build_tensor(
        b, tensor_create(arena, DTYPE_F32, INTS(count), blob_of_bytes(bytes, 4 * (size_t)count)));
}

static struct value *build_weight(struct builder *b, const struct int8_plan *q, int operand)
{
    struct arena *arena = b->graph->model->arena;
    const struct projection *p = &q->plan.projections[operand];
    int64_t count = q->plan.heads * p->head_size;
    if (count == p->columns)
        return build_column_major(b, &q->weights[operand]);
    struct blob bytes = projection_cut(arena, weight_by_column(arena, &q->weights[operand]), 1,
                                       q->plan.heads, p, (uint64_t)p->width);
    return build_tensor(b, tensor_create(arena, DTYPE_I8, INTS(p->width, count), bytes));
}

/* The kernel always reads a mask. */
static struct value *build_key_mask(struct builder *b, struct site *site, const struct plan *plan)
{
    struct shape scores = plan_shape(plan, site->a.queries, site->a.keys);
    if (plan->masking == MASK_KEYS)
        return masking_build(b, site, plan, masks_build(b, site, plan).bias, &scores);
    struct value *dims =
        sizes_build(b, &site->sizes, &(struct shape){2, {plan->batch, site->a.keys}});
    return BUILD(b, OP_EXPAND, build_scalar(b, DTYPE_I32, 1), dims);
}

static void build_projection(struct builder *b, const struct int8_plan *q, int i,
                             struct value **inputs)
{
    double factor = i == QUERY ? q->query_factor : 1;
    inputs[OPERAND_SCALES + i] = build_scalar(b, DTYPE_F32, q->operand_scales[i]);
    inputs[WEIGHTS + i] = build_weight(b, q, i);
    inputs[WEIGHT_SCALES + i] = value_count(q->weights[i].scale) == 1
                                    ? build_scalar(b, DTYPE_F32, q->weight_scales[i][0] * factor)
                                    : build_columns(b, &q->plan, i, q->weight_scales[i], factor);
    inputs[BIASES + i] = build_columns(b, &q->plan, i, q->biases[i], factor);
}

void int8_carry_out(struct site *site, const struct int8_plan *q)
{
    const struct plan *plan = &q->plan;
    struct builder builder = builder_at(site->context, site->a.mixing);
    struct builder *b = &builder;
    struct value *inputs[INPUT_COUNT] = {0};
    inputs[INPUT] = build_packed_input(b, site, plan, build_int8_activation(b, &q->input));
    inputs[INPUT_SCALE] = build_tensor_scale(b, q->input.dequantize);
    for (int i = QUERY; i <= VALUE; i++)
        build_projection(b, q, i, inputs);
    inputs[SCORE_SCALE] = build_scalar(b, DTYPE_F32, q->score_scale);
    inputs[PROBABILITY_SCALE] = build_scalar(b, DTYPE_F32, q->probability_scale);
    inputs[RESULT_SCALE] = build_scalar(b, DTYPE_F32, q->result_scale);
    inputs[KEY_MASK] = build_key_mask(b, site, plan);

    struct node *node = stage_node(b, OP_MS_QORDERED_ATTENTION, inputs, INPUT_COUNT);
    int64_t width = plan->heads * site->a.key_size;
    stage_int(node, "num_heads", plan->heads);
    stage_int(node, "order_input", ORDER_ROW_MAJOR);
    stage_int(node, "order_weight", ORDER_COLUMN_MAJOR);
    stage_int(node, "order_output", ORDER_ROW_MAJOR);
    stage_ints(node, "qkv_hidden_sizes", INTS(width, width, width));
    struct value *result = stage_finish(node);
    value_refine(result, DTYPE_I8, plan->result.base);
    result = relayout_build(b, &site->sizes, result, &plan->result.relayout);
    if (plan->result.cut->value->dtype != DTYPE_I8)
        result =
            BUILD(b, OP_DEQUANTIZE, result, inputs[RESULT_SCALE], build_scalar(b, DTYPE_I8, 0));
    plan_commit(b, site, plan, result);
}
