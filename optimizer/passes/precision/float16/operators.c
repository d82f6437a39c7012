/* Which operators have a float16 form, and which of their inputs and outputs change with it. */
#include <string.h>

#include "optimizer/passes/precision/float16/float16.h"
#include "optimizer/target/target.h"

enum kind { PLAIN, MOVES, BOUNDED, CONTRACTS };

/*
 * A letter for each input and output, the last of which repeats. T has the node's type. t may have
 * another, and follows the node if it is float32. A dash stays as it is.
 */
struct signature {
    const char *inputs, *outputs;
    enum kind kind;
};

/* Left out on purpose: quantization, random numbers, running sums and products, rounding, sampling
 * at coordinates, signal transforms and trigonometry, all of which need float32's precision. */
static const struct signature forms[OP_COUNT] = {
    [OP_ABS] = {"T", "T", PLAIN},
    [OP_ADD] = {"T", "T", PLAIN},
    [OP_ARG_MAX] = {"T", "-", PLAIN},
    [OP_ARG_MIN] = {"T", "-", PLAIN},
    [OP_ATTENTION] = {"TTttTt-", "TTtT", CONTRACTS},
    [OP_AVERAGE_POOL] = {"T", "T", PLAIN},
    [OP_BATCH_NORM] = {"Tt", "Tt", PLAIN},
    [OP_CLIP] = {"T", "T", PLAIN},
    [OP_COMPRESS] = {"T-", "T", MOVES},
    [OP_CONCAT] = {"T", "T", MOVES},
    [OP_CONSTANT_OF_SHAPE] = {"-", "T", MOVES},
    [OP_CONV] = {"T", "T", CONTRACTS},
    [OP_CONV_TRANSPOSE] = {"T", "T", CONTRACTS},
    [OP_DEPTH_TO_SPACE] = {"T", "T", MOVES},
    [OP_DIV] = {"T", "T", PLAIN},
    [OP_DROPOUT] = {"T-", "Tt", PLAIN},
    [OP_EINSUM] = {"T", "T", CONTRACTS},
    [OP_ELU] = {"T", "T", PLAIN},
    [OP_EQUAL] = {"T", "-", PLAIN},
    [OP_ERF] = {"T", "T", BOUNDED},
    [OP_EXPAND] = {"T-", "T", MOVES},
    [OP_FLATTEN] = {"T", "T", MOVES},
    [OP_GATHER] = {"T-", "T", MOVES},
    [OP_GATHER_ELEMENTS] = {"T-", "T", MOVES},
    [OP_GATHER_ND] = {"T-", "T", MOVES},
    [OP_GELU] = {"T", "T", PLAIN},
    [OP_GEMM] = {"T", "T", CONTRACTS},
    [OP_GLOBAL_AVERAGE_POOL] = {"T", "T", PLAIN},
    [OP_GLOBAL_MAX_POOL] = {"T", "T", PLAIN},
    [OP_GREATER] = {"T", "-", PLAIN},
    [OP_GREATER_OR_EQUAL] = {"T", "-", PLAIN},
    [OP_GROUP_NORM] = {"T", "T", BOUNDED},
    [OP_GRU] = {"TTTT-T", "T", CONTRACTS},
    [OP_HARD_SIGMOID] = {"T", "T", BOUNDED},
    [OP_HARD_SWISH] = {"T", "T", PLAIN},
    [OP_IDENTITY] = {"T", "T", MOVES},
    [OP_INSTANCE_NORM] = {"T", "T", BOUNDED},
    [OP_IS_NAN] = {"T", "-", PLAIN},
    [OP_LAYER_NORM] = {"T", "T-", BOUNDED},
    [OP_LEAKY_RELU] = {"T", "T", PLAIN},
    [OP_LESS] = {"T", "-", PLAIN},
    [OP_LESS_OR_EQUAL] = {"T", "-", PLAIN},
    [OP_LOG] = {"T", "T", PLAIN},
    [OP_LOG_SOFTMAX] = {"T", "T", PLAIN},
    [OP_LRN] = {"T", "T", PLAIN},
    [OP_LSTM] = {"TTTT-T", "T", CONTRACTS},
    [OP_MAT_MUL] = {"T", "T", CONTRACTS},
    [OP_MAX] = {"T", "T", PLAIN},
    [OP_MAX_POOL] = {"T-", "T-", PLAIN},
    [OP_MEAN] = {"T", "T", PLAIN},
    [OP_MIN] = {"T", "T", PLAIN},
    [OP_MISH] = {"T", "T", PLAIN},
    [OP_MS_ATTENTION] = {"TTT-TT-", "T", CONTRACTS},
    [OP_MS_BIAS_GELU] = {"T", "T", PLAIN},
    [OP_MS_BIAS_SPLIT_GELU] = {"T", "T", PLAIN},
    [OP_MS_EMBED_NORM] = {"--TTTTT-", "T-T", BOUNDED},
    [OP_MS_FAST_GELU] = {"T", "T", PLAIN},
    [OP_MS_GELU] = {"T", "T", PLAIN},
    [OP_MS_GEMM_FAST_GELU] = {"T", "T", CONTRACTS},
    [OP_MS_GROUP_NORM] = {"T--T", "T", BOUNDED},
    [OP_MS_GROUP_QUERY_ATTENTION] = {"TTTtt--TT-TT-", "TttT", CONTRACTS},
    [OP_MS_MAT_MUL_N_BITS] = {"T-Tt-T", "T", CONTRACTS},
    [OP_MS_MULTI_HEAD_ATTENTION] = {"TTTT-TTT-", "T", CONTRACTS},
    [OP_MS_NHWC_CONV] = {"T", "T", CONTRACTS},
    [OP_MS_QUICK_GELU] = {"T", "T", PLAIN},
    [OP_MS_ROTARY] = {"T-T", "T", PLAIN},
    [OP_MS_SKIP_GROUP_NORM] = {"T--T", "T", BOUNDED},
    [OP_MS_SKIP_NORM] = {"T", "T--T", BOUNDED},
    [OP_MS_SKIP_SIMPLIFIED_NORM] = {"T", "T--T", BOUNDED},
    [OP_MUL] = {"T", "T", PLAIN},
    [OP_NEG] = {"T", "T", PLAIN},
    [OP_PAD] = {"T-T-", "T", MOVES},
    [OP_POW] = {"Tt", "T", PLAIN},
    [OP_PRELU] = {"T", "T", PLAIN},
    [OP_RECIPROCAL] = {"T", "T", PLAIN},
    [OP_REDUCE_MAX] = {"T-", "T", PLAIN},
    [OP_REDUCE_MEAN] = {"T-", "T", PLAIN},
    [OP_REDUCE_MIN] = {"T-", "T", PLAIN},
    [OP_REDUCE_SUM] = {"T-", "T", PLAIN},
    [OP_RELU] = {"T", "T", PLAIN},
    [OP_RESHAPE] = {"T-", "T", MOVES},
    [OP_RESIZE] = {"T-", "T", PLAIN},
    [OP_REVERSE_SEQUENCE] = {"T-", "T", MOVES},
    [OP_RMS_NORM] = {"tT", "T-", BOUNDED},
    [OP_RNN] = {"TTTT-T", "T", CONTRACTS},
    [OP_ROTARY] = {"TTT-", "T", PLAIN},
    [OP_SCATTER] = {"T-T-", "T", MOVES},
    [OP_SCATTER_ELEMENTS] = {"T-T-", "T", MOVES},
    [OP_SCATTER_ND] = {"T-T-", "T", MOVES},
    [OP_SELU] = {"T", "T", PLAIN},
    [OP_SIGMOID] = {"T", "T", BOUNDED},
    [OP_SIGN] = {"T", "T", BOUNDED},
    [OP_SIMPLIFIED_NORM] = {"tT", "T-", BOUNDED},
    [OP_SLICE] = {"T-", "T", MOVES},
    [OP_SOFTMAX] = {"T", "T", BOUNDED},
    [OP_SOFTPLUS] = {"T", "T", PLAIN},
    [OP_SOFTSIGN] = {"T", "T", BOUNDED},
    [OP_SPACE_TO_DEPTH] = {"T", "T", MOVES},
    [OP_SPLIT] = {"T-", "T", MOVES},
    [OP_SQRT] = {"T", "T", PLAIN},
    [OP_SQUEEZE] = {"T-", "T", MOVES},
    [OP_SUB] = {"T", "T", PLAIN},
    [OP_SUM] = {"T", "T", PLAIN},
    [OP_SWISH] = {"T", "T", PLAIN},
    [OP_TANH] = {"T", "T", BOUNDED},
    [OP_TENSOR_SCATTER] = {"TT-", "T", MOVES},
    [OP_THRESHOLDED_RELU] = {"T", "T", PLAIN},
    [OP_TILE] = {"T-", "T", MOVES},
    [OP_TOP_K] = {"T-", "T-", PLAIN},
    [OP_TRANSPOSE] = {"T", "T", MOVES},
    [OP_TRILU] = {"T-", "T", MOVES},
    [OP_UNSQUEEZE] = {"T-", "T", MOVES},
    [OP_UPSAMPLE] = {"T-", "T", PLAIN},
    [OP_WHERE] = {"-T", "T", MOVES},
};

static char letter_at(const char *letters, size_t index)
{
    if (!letters)
        return '-';
    size_t last = strlen(letters) - 1;
    return letters[index < last ? index : last];
}

bool input_follows(const struct node *node, size_t index)
{
    return is_wide(node_input(node, index)) && letter_at(forms[node->op].inputs, index) != '-';
}

bool output_follows(const struct node *node, size_t index)
{
    return is_wide(node_output(node, index)) && letter_at(forms[node->op].outputs, index) != '-';
}

/* Ports are the inputs and then the outputs. One that is left out has a dash. */
static char port_at(const struct node *node, size_t port, struct value **value)
{
    const struct signature *form = &forms[node->op];
    bool is_input = port < node->input_count;
    size_t index = is_input ? port : port - node->input_count;
    *value = is_input ? node_input(node, index) : node_output(node, index);
    return *value ? letter_at(is_input ? form->inputs : form->outputs, index) : '-';
}

void complete_types(const struct node *node)
{
    size_t ports = node->input_count + node->output_count;
    struct value *value = NULL;
    bool computes_wide = false;
    for (size_t i = 0; i < ports; i++)
        computes_wide |= port_at(node, i, &value) == 'T' && is_wide(value);
    for (size_t i = 0; computes_wide && i < ports; i++)
        if (port_at(node, i, &value) == 'T' && value->dtype == DTYPE_UNKNOWN)
            value->dtype = DTYPE_F32;
}

static bool attributes_allow_half(const struct node *node)
{
    /* The runtime's scatters refuse to reduce in float16. */
    return !strcmp(node_text(node, "reduction", "none"), "none") &&
           node_int(node, "stash_type", DTYPE_F32) == DTYPE_F32 &&
           !(node->op == OP_PAD && node_float(node, "value", 0) != 0);
}

enum form half_form_of(const struct node *node)
{
    if (node->op == OP_MS_SKIP_NORM || node->op == OP_MS_SKIP_SIMPLIFIED_NORM)
        return FORM_HALF_SKIP_NORM;
    bool has_groups = node_int(node, "q_num_heads", 0) != node_int(node, "kv_num_heads", 0);
    return node->op == OP_ATTENTION && has_groups && !node_input(node, 4)
               ? FORM_HALF_GROUPS_WITHOUT_PAST
               : FORM_COUNT;
}

bool can_halve(const struct context *context, const struct node *node, struct reason *why)
{
    bool has_wide = false;
    bool types_fit = true;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        struct value *value = NULL;
        char letter = port_at(node, i, &value);
        has_wide |= is_wide(value) && (letter == 'T' || node->op == OP_UNKNOWN);
        types_fit &= letter == '-' || is_wide(value) || (letter == 't' && value->dtype);
    }
    if (has_wide && node->op == OP_UNKNOWN)
        return decline(why, WHY_UNEXPECTED_OP, "no float16 form of this %s is known", node->type);
    if (!has_wide || !types_fit || node->is_sharded || !attributes_allow_half(node))
        return false;
    enum form form = half_form_of(node);
    if (form != FORM_COUNT && !target_takes(context, form, why))
        return false;
    /* The target's table has only the fused operators. */
    return !target_has(context, node->op) || target_runs(context, node->op, DTYPE_F16, why);
}

bool takes_either_width(const struct node *node)
{
    return !node->is_sharded && (node->op == OP_CAST || node->op == OP_SHAPE ||
                                 node->op == OP_SIZE || node->op == OP_CONSTANT);
}

/* Such as positions times frequencies. It sums nothing, so it is a broadcast Mul in effect. */
static bool is_outer_product(const struct node *node)
{
    if (node->op == OP_MAT_MUL)
        return dim_is(value_dim(node_input(node, 0), -1), 1);
    return node->op == OP_EINSUM && node->input_count == 2 && node_output(node, 0) &&
           node_input(node, 0)->rank > 0 && node_input(node, 1)->rank > 0 &&
           node_output(node, 0)->rank == node_input(node, 0)->rank + node_input(node, 1)->rank;
}

bool form_contracts(const struct node *node)
{
    return forms[node->op].kind == CONTRACTS && !is_outer_product(node);
}

bool form_is_bounded(const struct node *node)
{
    return forms[node->op].kind == BOUNDED || node->op == OP_SIN || node->op == OP_COS ||
           node->op == OP_LP_NORM;
}

bool form_only_moves(const struct node *node)
{
    return forms[node->op].kind == MOVES && attributes_allow_half(node);
}

struct tensor *form_fill(const struct node *node)
{
    const struct attr *attr = node_attr(node, "value", ATTR_TENSOR);
    return attr && attr->nested ? attr->nested->tensor : NULL;
}
