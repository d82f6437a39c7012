#include "optimizer/passes/precision/quantize/upstream.h"

#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/shape/infer.h"

#define MAX_STEPS 6

/* How many standard deviations a normalized channel is taken to reach. */
#define REACH 3

/* No GELU goes below this. SiLU is QuickGelu with an alpha of 1. */
#define GELU_DIP 0.1702
#define SILU_DIP 0.2785

static bool gathers_rows(const struct node *node, int rank)
{
    int64_t depth = 0;
    if (node->op == OP_GATHER)
        return axis_within(node_int(node, "axis", 0), rank) != rank - 1;
    return dim_constant(value_dim(node_input(node, 1), -1), &depth) &&
           node_int(node, "batch_dims", 0) < rank - depth;
}

bool moves_rows(const struct node *node)
{
    const struct value *x = node_input(node, 0);
    int order[MAX_RANK];
    if (!x || x->rank < 1 || !node_output(node, 0) || node->outputs[0]->rank < 1 ||
        !dim_equal(value_dim(x, -1), value_dim(node->outputs[0], -1)))
        return false;
    switch (node->op) {
    case OP_GATHER:
    case OP_GATHER_ND:
        return gathers_rows(node, x->rank);
    case OP_SLICE:
        return slice_analyze(node).steps[x->rank - 1] == 1;
    case OP_TRANSPOSE:
        return transpose_permutation(node, order) == x->rank && order[x->rank - 1] == x->rank - 1;
    case OP_CAST:
        return dtype_is_float(x->dtype);
    default:
        return node->op == OP_IDENTITY || op_has(node->op, TRAIT_RESHAPES);
    }
}

static const struct node *row_source(const struct value *x)
{
    for (int step = 0; step < MAX_STEPS && x->producer && moves_rows(x->producer); step++)
        x = node_input(x->producer, 0);
    return x->producer && x->producer->outputs[0] == x ? x->producer : NULL;
}

double dip_below_zero(const struct value *x)
{
    const struct node *node = row_source(x);
    switch (node ? node->op : OP_UNKNOWN) {
    case OP_RELU:
        return 0;
    case OP_GELU:
    case OP_MS_GELU:
    case OP_MS_BIAS_GELU:
    case OP_MS_FAST_GELU:
        return GELU_DIP;
    case OP_MS_QUICK_GELU: {
        float alpha = node_float(node, "alpha", 1.702F);
        return alpha >= 1 ? SILU_DIP / alpha : -1;
    }
    default:
        return -1;
    }
}

bool is_constant_vector(const struct value *value, uint64_t channels)
{
    struct tensor *tensor = value ? value_tensor(value) : NULL;
    return tensor && tensor->rank && (uint64_t)tensor->count == channels &&
           tensor->dims[tensor->rank - 1] == tensor->count && dtype_is_float(tensor->dtype) &&
           !tensor->sparse && tensor_open(value->graph->model, tensor);
}

static float *load_vector(struct arena *arena, const struct tensor *tensor)
{
    const uint8_t *bytes = tensor_load(tensor, arena);
    float *numbers = NEW(arena, float, (size_t)tensor->count);
    for (size_t i = 0; i < (size_t)tensor->count; i++) {
        double number = dtype_load_real(tensor->dtype, bytes + i * dtype_bits(tensor->dtype) / 8);
        numbers[i] = fabs(number) > dtype_largest(DTYPE_F32) ? INFINITY : (float)number;
    }
    return numbers;
}

static struct use *slot(const struct node *node, size_t index)
{
    return node_input(node, index) ? &node->inputs[index] : NULL;
}

static struct use *vector_operand(const struct node *node, uint64_t channels)
{
    for (size_t i = 0; i < 2; i++)
        if (is_constant_vector(node_input(node, i), channels))
            return slot(node, i);
    return NULL;
}

struct affine affine_of(const struct node *node, uint64_t channels)
{
    switch (node->op) {
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
    case OP_SIMPLIFIED_NORM:
        return (struct affine){slot(node, 1), slot(node, 2)};
    case OP_MS_SKIP_NORM:
        return (struct affine){slot(node, 2), slot(node, 3)};
    case OP_MS_SKIP_SIMPLIFIED_NORM:
        return (struct affine){slot(node, 2), NULL};
    case OP_MS_EMBED_NORM:
        return (struct affine){slot(node, 5), slot(node, 6)};
    case OP_MUL:
        return (struct affine){vector_operand(node, channels), NULL};
    case OP_ADD:
        return (struct affine){NULL, vector_operand(node, channels)};
    default:
        return (struct affine){0};
    }
}

bool affine_is_constant(struct affine affine, uint64_t channels)
{
    return affine.gain && is_constant_vector(affine.gain->value, channels) &&
           (!affine.shift || is_constant_vector(affine.shift->value, channels));
}

void guess_magnitudes(struct model *model, const struct value *x, uint64_t channels, float *sizes)
{
    const struct node *node = row_source(x);
    struct affine affine = node ? affine_of(node, channels) : (struct affine){0};
    if (node && node->op == OP_ADD && affine.shift) {
        node = value_made_by(node_other_input(node, affine.shift->value), OP_MUL);
        affine.gain = node ? vector_operand(node, channels) : NULL;
    }
    if (!affine_is_constant(affine, channels))
        return;
    struct arena_mark mark = arena_mark(model->scratch);
    const float *gain = load_vector(model->scratch, affine.gain->value->tensor);
    const float *shift =
        affine.shift ? load_vector(model->scratch, affine.shift->value->tensor) : NULL;
    for (uint64_t i = 0; i < channels; i++)
        sizes[i] = fmaxf(sizes[i], REACH * fabsf(gain[i]) + (shift ? fabsf(shift[i]) : 0));
    arena_rewind(model->scratch, mark);
}
