/* conv(x, w, b) * f + s is conv(x, w * f, b * f + s), where f and s hold one number per channel. */
#include <float.h>
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/linear/conv_pad.h"
#include "optimizer/passes/linear/scaled_weight.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"
#include "optimizer/weights/formats.h"

/* Bounds the vectors that are loaded. */
#define MAX_CHANNELS 65536

/* The convolution that replaces a match. Its vectors are in scratch. */
struct fold {
    struct context *context;
    const struct node *conv;
    struct channel_layout layout;
    double *factors; /* NULL if the weight stays as it is. */
    double *bias;
};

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
    int rank = node_input(fold->conv, 1)->rank;
    double *numbers = load_vector(fold, operand, 1 - rank, rank, why);
    if (!numbers)
        return false;
    fold->factors = op == OP_MUL || op == OP_DIV ? numbers : NULL;
    for (size_t i = 0; i < fold->layout.channels; i++) {
        numbers[i] = op == OP_DIV ? 1 / numbers[i] : op == OP_SUB ? -numbers[i] : numbers[i];
        fold->bias[i] = fold->factors ? fold->bias[i] * numbers[i] : fold->bias[i] + numbers[i];
    }
    return true;
}

static bool plan_fold(const struct match *m, struct fold *fold, struct reason *why)
{
    *fold = (struct fold){.context = m->context, .conv = match_node(m, "conv")};
    const struct value *weight = node_input(fold->conv, 1);
    const struct value *bias = node_input(fold->conv, 2);
    if (!read_layout(fold->conv, &fold->layout)) {
        decline(why, WHY_SHAPE, "%s is not known to be a kernel with 1 to %d channels",
                value_label(weight), MAX_CHANNELS);
        return false;
    }
    fold->bias = bias ? load_vector(fold, bias, -1, 1, why) : new_vector(fold);
    if (!fold->bias)
        return false;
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
    const struct value *weight = node_input(fold->conv, 1);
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

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *weight = node_input(match_node(m, "conv"), 1);
    /* A quantized convolution stays as its quantizer left it. */
    if (is_dequantized(weight) || !dtype_is_float(weight->dtype))
        return false;
    struct arena *scratch = m->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct fold fold;
    bool agrees = plan_fold(m, &fold, why) && check_finite(&fold, weight->dtype, why) &&
                  (!fold.factors || check_weight(&fold, why));
    arena_rewind(scratch, mark);
    return agrees;
}

static bool arithmetic_guard(const struct match *m, struct reason *why)
{
    const struct value *k = match_value(m, "k");
    /* A residual is no near miss, nor is a number in an activation such as x * clip(x + 3). */
    if ((!k->tensor && !value_is_evaluated(k)) ||
        (value_count(k) == 1 && match_is_needed_elsewhere(m, match_value(m, "conv"))))
        return false;
    return guard(m, why);
}

static struct value *build_weight(struct builder *b, const struct fold *fold)
{
    struct value *weight = node_input(fold->conv, 1);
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

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct arena *scratch = m->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct fold fold;
    struct reason why;
    if (!plan_fold(m, &fold, &why))
        trap_raise(scratch->trap, STATUS_INTERNAL, "a fault in onnxfuse: %s", why.message);
    struct value *weight = build_weight(b, &fold);
    struct value *bias = build_bias(b, &fold, weight->dtype);
    arena_rewind(scratch, mark);
    struct node *node = STAGE(b, fold.conv->op, node_input(fold.conv, 0), weight, bias);
    stage_attrs_of(node, fold.conv);
    return stage_finish(node);
}

static const struct rule rules[] = {
    {CONV_PAD_PATTERN, .guard = conv_pad_guard, .rewrite = conv_pad_rewrite},
    {"BatchNormalization(conv=Conv|ConvTranspose())", .guard = guard, .rewrite = rewrite},
    {"Add|Sub|Mul|Div(conv=Conv|ConvTranspose(), k)", .guard = arithmetic_guard,
     .rewrite = rewrite},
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
