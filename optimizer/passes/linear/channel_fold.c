#include "optimizer/passes/linear/channel_fold.h"

#include <float.h>
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/linear/scaled_weight.h"
#include "optimizer/weights/formats.h"

/* The layer that replaces a match. Its vectors are in scratch. */
struct fold {
    struct context *context;
    const struct layer *layer;
    struct channel_layout layout;
    double *factors; /* NULL if the weight stays as it is. */
    double *bias;
};

static bool open_constant(const struct fold *fold, const struct value *value, struct reason *why)
{
    struct tensor *tensor = value_tensor(value);
    if (!tensor)
        return decline(why, WHY_CONSTANT, "%s is not a constant", value_label(value));
    if (value_is_unsent(value))
        return decline_unsent(why, value);
    if (!dtype_is_float(tensor->dtype) || !tensor_open(fold->context->model, tensor) ||
        blob_depth(&tensor->data) >= RECIPE_MAX_DEPTH)
        return decline(why, WHY_TYPE, "%s is not stored as floats that can be read in place",
                       value_label(value));
    return true;
}

static double *new_vector(const struct fold *fold)
{
    return NEW(fold->context->model->scratch, double, fold->layout.channels);
}

/* Whether it has one number for each channel on axis `axis` from the end, or one for all. */
static bool is_per_channel(const struct fold *fold, const struct value *value, int axis)
{
    int64_t channels = (int64_t)fold->layout.channels;
    return value_count(value) == 1 ||
           (value_count(value) == channels && dim_is(value_dim(value, axis), channels));
}

static double *load_vector(const struct fold *fold, const struct value *value, int axis,
                           int highest_rank, struct reason *why)
{
    const union cell *cells =
        !value_tensor(value) && dtype_is_float(value->dtype) ? value_cells(value) : NULL;
    if (!cells && !open_constant(fold, value, why))
        return NULL;
    if (value->rank > highest_rank || !is_per_channel(fold, value, axis) ||
        (!cells && value->tensor->count != value_count(value))) {
        decline(why, WHY_SHAPE, "%s does not hold one number for each channel", value_label(value));
        return NULL;
    }
    const struct tensor *tensor = value->tensor;
    const uint8_t *bytes = cells ? NULL : tensor_load(tensor, fold->context->model->scratch);
    size_t step = value_count(value) > 1;
    double *vector = new_vector(fold);
    for (size_t i = 0; i < fold->layout.channels; i++)
        vector[i] = cells ? cells[i * step].real
                          : dtype_load_real(tensor->dtype,
                                            bytes + i * step * dtype_bits(tensor->dtype) / 8);
    return vector;
}

/* Before opset 7 the default was to train, and until 14 further outputs asked for it. */
static bool is_training(const struct node *norm)
{
    for (size_t i = 1; i < norm->output_count; i++)
        if (norm->outputs[i])
            return true;
    return node_int(norm, "training_mode", 0) || norm->graph->model->opset < 7;
}

static bool apply_norm(struct fold *fold, const struct node *norm, struct reason *why)
{
    if (is_training(norm))
        return decline(why, WHY_UNEXPECTED_OP, "the norm takes its statistics from the batch");
    enum { SCALE, SHIFT, MEAN, VARIANCE, PARAMETERS };
    double *parameters[PARAMETERS];
    for (size_t i = 0; i < PARAMETERS; i++) {
        parameters[i] = load_vector(fold, node_input(norm, 1 + i), -1, 1, why);
        if (!parameters[i])
            return false;
    }
    double epsilon = node_float(norm, "epsilon", 1e-5F);
    fold->factors = parameters[SCALE];
    for (size_t i = 0; i < fold->layout.channels; i++) {
        fold->factors[i] /= sqrt(parameters[VARIANCE][i] + epsilon);
        fold->bias[i] =
            (fold->bias[i] - parameters[MEAN][i]) * fold->factors[i] + parameters[SHIFT][i];
    }
    return true;
}

static bool apply_arithmetic(struct fold *fold, enum op op, const struct value *operand,
                             struct reason *why)
{
    double *numbers = load_vector(fold, operand, fold->layer->axis, fold->layer->rank, why);
    if (!numbers)
        return false;
    fold->factors = op == OP_MUL || op == OP_DIV ? numbers : NULL;
    for (size_t i = 0; i < fold->layout.channels; i++) {
        numbers[i] = op == OP_DIV ? 1 / numbers[i] : op == OP_SUB ? -numbers[i] : numbers[i];
        fold->bias[i] = fold->factors ? fold->bias[i] * numbers[i] : fold->bias[i] + numbers[i];
    }
    return true;
}

static bool plan_fold(const struct match *m, const struct layer *layer, struct fold *fold,
                      struct reason *why)
{
    *fold = (struct fold){.context = m->context, .layer = layer, .layout = layer->layout};
    fold->bias =
        layer->bias ? load_vector(fold, layer->bias, -1, layer->bias_rank, why) : new_vector(fold);
    if (!fold->bias)
        return false;
    for (size_t i = 0; i < fold->layout.channels; i++)
        fold->bias[i] *= layer->bias_factor;
    if (m->root->op == OP_BATCH_NORM)
        return apply_norm(fold, m->root, why);
    return apply_arithmetic(fold, m->root->op, match_value(m, "k"), why);
}

static bool check_finite(const struct fold *fold, enum dtype dtype, struct reason *why)
{
    for (size_t i = 0; i < fold->layout.channels; i++)
        if ((fold->factors && !isfinite(fold->factors[i])) ||
            !isfinite(dtype_round(dtype, fold->bias[i])))
            return decline(why, WHY_CONSTANT,
                           "the factor or bias of channel %zu is not finite in %s", i,
                           dtype_name(dtype));
    return true;
}

static bool check_weight(const struct fold *fold, struct reason *why)
{
    const struct value *weight = fold->layer->weight;
    if (!open_constant(fold, weight, why))
        return false;
    if (weight->pinned || weight->uses->next)
        return decline(why, WHY_SHARED_VALUE, "%s is needed elsewhere, and would be stored twice",
                       value_label(weight));
    if (weight->tensor->count != value_count(weight))
        return false;
    /* While the largest is normal, no weight loses more than that one does by its rounding. */
    double peak = scaled_weight_peak(fold->context, weight->tensor, &fold->layout, fold->factors);
    double smallest = weight->dtype == DTYPE_F16 ? SMALLEST_NORMAL_HALF : FLT_MIN;
    if (peak > dtype_largest(weight->dtype) || (peak > 0 && peak < smallest))
        return decline(why, WHY_TYPE, "scaled, %s would peak at %g, outside the range of %s",
                       value_label(weight), peak, dtype_name(weight->dtype));
    return true;
}

bool fold_check(const struct match *m, const struct layer *layer, struct reason *why)
{
    struct arena *scratch = m->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct fold fold;
    bool agrees = plan_fold(m, layer, &fold, why) &&
                  check_finite(&fold, layer->weight->dtype, why) &&
                  (!fold.factors || check_weight(&fold, why));
    arena_rewind(scratch, mark);
    return agrees;
}

bool fold_is_near(const struct match *m, const struct value *result)
{
    const struct value *k = match_value(m, "k");
    return !k || ((k->tensor || value_is_evaluated(k)) &&
                  !(value_count(k) == 1 && match_is_needed_elsewhere(m, result)));
}

static struct value *build_weight(struct builder *b, const struct fold *fold)
{
    struct value *weight = fold->layer->weight;
    if (!fold->factors)
        return weight;
    struct tensor *scaled = scaled_weight(b->context, weight->tensor, &fold->layout, fold->factors);
    if (!weight->is_input)
        return build_tensor_in(b, weight->graph, scaled);
    /* IR version 3 lists it as an input, so it would stay beside a new one. */
    weight->tensor = scaled;
    weight->cells = NULL;
    weight->cell_count = 0;
    return weight;
}

static struct value *build_bias(struct builder *b, const struct fold *fold, enum dtype dtype)
{
    struct arena *arena = b->graph->model->arena;
    size_t count = fold->layout.channels;
    size_t zeros = 0;
    while (zeros < count && fold->bias[zeros] == 0)
        zeros++;
    if (zeros == count)
        return NULL;
    size_t width = dtype_bits(dtype) / 8;
    uint8_t *bytes = arena_alloc(arena, count, width);
    for (size_t i = 0; i < count; i++)
        dtype_store_real(dtype, fold->bias[i], bytes + i * width);
    return build_tensor(
        b, tensor_create(arena, dtype, INTS((int64_t)count), blob_of_bytes(bytes, count * width)));
}

void fold_build(struct builder *b, const struct match *m, struct layer *layer)
{
    struct arena *scratch = m->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct fold fold;
    struct reason why = {0};
    if (!plan_fold(m, layer, &fold, &why))
        trap_raise(scratch->trap, STATUS_INTERNAL, "a fault in onnxfuse: %s", why.message);
    layer->weight = build_weight(b, &fold);
    layer->bias = build_bias(b, &fold, layer->weight->dtype);
    arena_rewind(scratch, mark);
}
