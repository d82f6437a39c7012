#include "optimizer/passes/qordered/quantized.h"

#include <math.h>
#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/weights/rearrange.h"

#define MAX_WEIGHT_STEPS 6
#define MAX_COLUMNS (1 << 20)

/* The bytes of a small constant, in the scratch arena, or NULL. */
static const uint8_t *constant_bytes(const struct value *value)
{
    struct model *model = value->graph->model;
    struct tensor *tensor = value_tensor(value);
    if (!tensor || tensor->count > MAX_COLUMNS || !tensor_open(model, tensor))
        return NULL;
    return tensor_load(tensor, model->scratch);
}

/* Likewise of a scale or a zero point. */
static const uint8_t *parameter_bytes(const struct value *value)
{
    return value->rank <= 1 ? constant_bytes(value) : NULL;
}

static bool zero_point_is_zero(const struct value *zero_point)
{
    const uint8_t *bytes = parameter_bytes(zero_point);
    for (uint64_t i = 0; bytes && i < zero_point->tensor->data.size; i++)
        if (bytes[i])
            return false;
    return bytes != NULL;
}

static bool scale_is_positive(const struct value *scale)
{
    const uint8_t *bytes = scale->dtype == DTYPE_F32 ? parameter_bytes(scale) : NULL;
    for (int64_t i = 0; bytes && i < scale->tensor->count; i++) {
        double real = dtype_load_real(DTYPE_F32, bytes + 4 * i);
        if (!(real > 0 && isfinite(real)))
            return false;
    }
    return bytes != NULL;
}

static bool check_symmetric(const struct node *node, struct reason *why)
{
    bool quantizes = node->op == OP_QUANTIZE;
    enum dtype stored = (quantizes ? node->outputs[0] : node_input(node, 0))->dtype;
    enum dtype real = (quantizes ? node_input(node, 0) : node->outputs[0])->dtype;
    if (stored != DTYPE_I8 || real != DTYPE_F32)
        return decline(why, WHY_TYPE, "%s is between %s and %s, need int8 and float32",
                       node_label(node), dtype_name(stored), dtype_name(real));
    struct arena *scratch = node->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    bool is_centred = !node_input(node, 2) || zero_point_is_zero(node_input(node, 2));
    bool is_scaled = !node_int(node, "block_size", 0) && scale_is_positive(node_input(node, 1));
    arena_rewind(scratch, mark);
    if (!is_centred)
        return decline(why, WHY_CONSTANT, "the zero point of %s is not a constant 0",
                       node_label(node));
    if (!is_scaled)
        return decline(
            why, WHY_CONSTANT,
            "the scale of %s is not a positive float32 constant for the tensor or an axis",
            node_label(node));
    return true;
}

bool check_per_tensor(const struct node *node, struct reason *why)
{
    if (!check_symmetric(node, why))
        return false;
    if (value_count(node_input(node, 1)) != 1)
        return decline(why, WHY_SHAPE, "%s has a scale per axis, need one for the tensor",
                       node_label(node));
    return true;
}

struct value *build_tensor_scale(struct builder *b, const struct node *node)
{
    return build_reshape(b, node_input(node, 1), NULL, 0);
}

double tensor_scale(const struct node *node)
{
    const float *scale = load_reals(node_input(node, 1));
    return scale ? scale[0] : NAN;
}

static const float *load_dequantized(const struct node *node)
{
    const struct value *stored = node_input(node, 0);
    const struct value *scale = node_input(node, 1);
    bool is_per_element = stored->rank == 1 && value_count(scale) == value_count(stored);
    if ((stored->dtype != DTYPE_I8 && stored->dtype != DTYPE_I32) || !value_tensor(scale) ||
        (value_count(scale) != 1 && !is_per_element) || node_int(node, "block_size", 0) ||
        (node_input(node, 2) && !zero_point_is_zero(node_input(node, 2))))
        return NULL;
    const uint8_t *bytes = constant_bytes(stored);
    const float *scales = load_reals(scale);
    if (!bytes || !scales)
        return NULL;
    float *reals = NEW(node->graph->model->scratch, float, (size_t)stored->tensor->count);
    for (int64_t i = 0; i < stored->tensor->count; i++)
        reals[i] =
            (float)dtype_load_integer(stored->dtype, bytes + i * (dtype_bits(stored->dtype) / 8)) *
            scales[is_per_element ? i : 0];
    return reals;
}

const float *load_reals(const struct value *value)
{
    if (value->dtype != DTYPE_F32)
        return NULL;
    if (value_made_by(value, OP_DEQUANTIZE))
        return load_dequantized(value->producer);
    const uint8_t *bytes = constant_bytes(value);
    if (!bytes)
        return NULL;
    float *reals = NEW(value->graph->model->scratch, float, (size_t)value->tensor->count);
    for (int64_t i = 0; i < value->tensor->count; i++)
        reals[i] = (float)dtype_load_real(DTYPE_F32, bytes + 4 * i);
    return reals;
}

bool read_dequantized_scalar(const struct value *value, double *scalar)
{
    const float *reals = value_count(value) == 1 ? load_reals(value) : NULL;
    if (reals)
        *scalar = reals[0];
    return reals != NULL;
}

bool read_int8_activation(const struct value *value, struct int8_activation *out,
                          struct reason *why)
{
    *out = (struct int8_activation){0};
    while (out->step_count < MAX_LAYOUT_STEPS &&
           (value_made_by(value, OP_TRANSPOSE) || value_made_by(value, OP_RESHAPE))) {
        out->steps[out->step_count++] = value->producer;
        value = node_input(value->producer, 0);
    }
    out->dequantize = value_made_by(value, OP_DEQUANTIZE);
    return out->dequantize && check_per_tensor(out->dequantize, why);
}

struct value *build_int8_activation(struct builder *b, const struct int8_activation *activation)
{
    struct value *value = node_input(activation->dequantize, 0);
    for (size_t i = activation->step_count; i--;) {
        const struct node *step = activation->steps[i];
        struct node *node = STAGE(b, step->op, value, node_input(step, 1));
        stage_attrs_of(node, step);
        value = stage_finish(node);
    }
    return value;
}

static bool same_scale(const struct value *a, const struct value *b)
{
    struct arena *scratch = a->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    const uint8_t *left = parameter_bytes(a);
    const uint8_t *right = parameter_bytes(b);
    bool same = left && right && a->tensor->count == b->tensor->count &&
                !memcmp(left, right, a->tensor->data.size);
    arena_rewind(scratch, mark);
    return same;
}

/* Every Q and DQ on the way must use the one scale, along the columns of the final matrix. */
static bool take_weight_scale(const struct node *node, struct int8_weight *weight,
                              struct reason *why)
{
    struct value *scale = node_input(node, 1);
    if (!check_symmetric(node, why))
        return false;
    int columns = weight->is_transposed ? 0 : 1;
    if (value_count(scale) != 1 &&
        (axis_within(node_int(node, "axis", 1), 2) != columns ||
         !dim_is(value_dim(node->outputs[0], columns), value_count(scale))))
        return decline(why, WHY_LAYOUT, "%s has a scale per row, need one per column",
                       node_label(node));
    if (weight->scale && !same_scale(weight->scale, scale))
        return decline(why, WHY_CONSTANT, "%s quantizes the weight again, with another scale",
                       node_label(node));
    weight->scale = scale;
    return true;
}

bool read_int8_weight(const struct value *value, bool is_transposed, struct int8_weight *out,
                      struct reason *why)
{
    *out = (struct int8_weight){.is_transposed = is_transposed};
    if (value->rank != 2)
        return decline(why, WHY_SHAPE, "the weight %s is not known to be a matrix",
                       value_label(value));
    for (int step = 0; step < MAX_WEIGHT_STEPS && value->producer; step++) {
        const struct node *node = value->producer;
        int order[MAX_RANK] = {0};
        if (node->op == OP_TRANSPOSE && transpose_permutation(node, order) == 2)
            out->is_transposed ^= order[0] == 1;
        else if (node->op != OP_QUANTIZE && node->op != OP_DEQUANTIZE)
            break;
        else if (!take_weight_scale(node, out, why))
            return false;
        value = out->stored = node_input(node, 0);
    }
    if (value_is_unsent(value))
        return decline_unsent(why, value);
    struct tensor *tensor = value_tensor(value);
    if (!out->scale || !tensor || tensor->dtype != DTYPE_I8 || tensor->rank != 2 ||
        !tensor->count || blob_depth(&tensor->data) >= RECIPE_MAX_DEPTH ||
        !tensor_open(value->graph->model, tensor))
        return decline(why, WHY_CONSTANT, "the weight %s is not a readable int8 constant",
                       value_label(value));
    return true;
}

struct blob weight_by_column(struct arena *arena, const struct int8_weight *weight)
{
    const struct tensor *stored = weight->stored->tensor;
    return weight->is_transposed
               ? stored->data
               : blob_transpose(arena, stored->data, (uint64_t)stored->dims[0], 1);
}

struct value *build_column_major(struct builder *b, const struct int8_weight *weight)
{
    struct arena *arena = b->graph->model->arena;
    const uint32_t key[] = {weight->stored->id, weight->is_transposed};
    struct value *value = context_recall(b->context, key, sizeof key);
    if (value)
        return value;
    const struct tensor *stored = weight->stored->tensor;
    const int64_t dims[] = {stored->dims[weight->is_transposed],
                            stored->dims[!weight->is_transposed]};
    struct blob bytes = weight_by_column(arena, weight);
    value =
        build_tensor_in(b, weight->stored->graph, tensor_create(arena, DTYPE_I8, dims, 2, bytes));
    context_remember(b->context, key, sizeof key, value);
    return value;
}
