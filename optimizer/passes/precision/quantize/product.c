/* Reads MatMul, Gemm and Einsum as rows times a constant matrix, and builds the layouts around
 * that. */
#include <string.h>

#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/rewrite/operands.h"

#define MAX_CHAIN 8

static bool is_common_float(enum dtype dtype)
{
    return dtype == DTYPE_F32 || dtype == DTYPE_F16;
}

struct value *constant_behind(struct value *value, bool *is_transposed)
{
    for (int i = 0; i < MAX_CHAIN && !value->tensor && value->producer; i++) {
        const struct node *node = value->producer;
        int order[MAX_RANK];
        if (node->op == OP_TRANSPOSE && transpose_permutation(node, order) == 2)
            *is_transposed ^= order[0] == 1;
        else if (node->op != OP_IDENTITY &&
                 !(op_has(node->op, TRAIT_CASTS) && is_common_float(value->dtype) &&
                   dtype_is_float(node_input(node, 0)->dtype)))
            break;
        value = node_input(node, 0);
    }
    return value;
}

static bool is_weight(struct value *value)
{
    bool unused = false;
    const struct value *source = constant_behind(value, &unused);
    return source->tensor || (is_dequantized(source) && node_input(source->producer, 0)->tensor);
}

static void read_mat_mul(struct product *p, bool is_left)
{
    p->is_by_output = is_left;
    p->swaps_input = p->swaps_result = is_left && p->input->rank != 1;
}

static void read_gemm(const struct node *node, struct product *p, bool is_left)
{
    read_mat_mul(p, is_left);
    p->swaps_input ^= node_int(node, is_left ? "transB" : "transA", 0) != 0;
    p->is_by_output ^= node_int(node, is_left ? "transA" : "transB", 0) != 0;
    p->bias = node_input(node, 2);
    p->alpha = node_float(node, "alpha", 1);
    p->beta = node_float(node, "beta", 1);
}

static bool check_matrix(const struct product *p, struct reason *why)
{
    bool is_matrix =
        p->weight->rank == 2 || (p->weight->rank > 2 && p->input->rank >= p->weight->rank);
    for (int axis = 0; axis + 2 < p->weight->rank; axis++)
        is_matrix = is_matrix && dim_is(value_dim(p->weight, axis), 1);
    bool swaps = p->swaps_input || p->swaps_result;
    if (is_matrix && (!swaps || p->input->rank >= 2))
        return true;
    return decline(why, WHY_SHAPE, "%s is not known to be one matrix for all rows of %s",
                   value_label(p->weight), value_label(p->input));
}

static bool has_no_repeats(const char *first, const char *second)
{
    for (const char *letter = second; *letter; letter++)
        if (strchr(letter + 1, *letter) || strchr(first, *letter))
            return false;
    return true;
}

/* The input is kept + summed, the result kept + new, and the weight summed + new or new + summed.
 */
static bool read_subscripts(const char *input, const char *weight, const char *result,
                            struct product *p)
{
    size_t kept = 0;
    while (input[kept] && input[kept] == result[kept])
        kept++;
    size_t summed = strlen(input + kept);
    size_t fresh = strlen(result + kept);
    p->is_by_output = *weight == result[kept];
    const char *own_summed = p->is_by_output ? weight + fresh : weight;
    const char *own_fresh = p->is_by_output ? weight : weight + summed;
    if (!summed || !fresh || strlen(weight) != summed + fresh || !has_no_repeats("", input) ||
        !has_no_repeats(input, result + kept) || strncmp(own_summed, input + kept, summed) != 0 ||
        strncmp(own_fresh, result + kept, fresh) != 0)
        return false;
    p->summed_axes = (int)summed;
    p->new_axes = (int)fresh;
    for (size_t i = 0; i < summed; i++)
        if (!dim_equal(value_dim(p->input, (int64_t)(kept + i)),
                       value_dim(p->weight, own_summed - weight + (int64_t)i)))
            return false;
    return true;
}

static bool read_einsum(const struct node *node, struct product *p, bool is_left,
                        struct reason *why)
{
    struct subscripts s = {0};
    if (einsum_subscripts(node, &s) &&
        read_subscripts(s.inputs[is_left], s.inputs[!is_left], s.output, p))
        return true;
    return decline(why, WHY_LAYOUT, "the equation does not just sum over the last axes of %s",
                   value_label(p->input));
}

/* Such as a weight that is normalized, or cut out of a larger one, as the model runs. */
static bool is_made_of_matrix(const struct value *value)
{
    for (int i = 0; i < MAX_CHAIN && value && !value->tensor && value->producer; i++) {
        enum op op = value->producer->op;
        bool is_step = op != OP_GATHER && op != OP_EXPAND &&
                       (op == OP_CONCAT || op_has(op, TRAIT_POINTWISE | TRAIT_VIEW));
        value = is_step ? node_input(value->producer, 0) : NULL;
    }
    return value && value->tensor && value->tensor->count >= LEAST_NUMBERS;
}

bool decline_weightless(const struct node *node, struct reason *why)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_made_of_matrix(node_input(node, i)))
            return decline(why, WHY_CONSTANT, "it is no plain product of an input and a constant");
    return decline(why, WHY_NO_GAIN, "it has no weight");
}

bool product_read(const struct node *node, struct product *p, struct reason *why)
{
    bool is_pair = node->op != OP_EINSUM || node->input_count == 2;
    bool is_left = is_pair && !is_weight(node_input(node, 1));
    if (!is_pair || (is_left && !is_weight(node_input(node, 0))))
        return decline_weightless(node, why);
    *p = (struct product){node_input(node, is_left),
                          node_input(node, !is_left),
                          .alpha = 1,
                          .beta = 1,
                          .summed_axes = 1,
                          .new_axes = 1};
    if (node->op == OP_EINSUM)
        return read_einsum(node, p, is_left, why);
    if (node->op == OP_GEMM)
        read_gemm(node, p, is_left);
    else
        read_mat_mul(p, is_left);
    return check_matrix(p, why);
}

static struct value *swap_last_axes(struct builder *b, struct value *x, int rank)
{
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return build_transpose(b, x, order, (size_t)rank);
}

struct value *product_enter(struct builder *b, const struct product *p, enum dtype dtype)
{
    struct value *x = build_cast(b, p->input, dtype);
    if (p->swaps_input)
        return swap_last_axes(b, x, p->input->rank);
    if (p->summed_axes == 1)
        return x;
    int kept = p->input->rank - p->summed_axes;
    struct shape shape = value_shape(p->input);
    int64_t dims[MAX_RANK] = {0};
    dim_constant(shape_product(&shape, kept, shape.rank), &dims[kept]);
    return build_reshape(b, x, dims, (size_t)kept + 1);
}

static struct value *split_last_axis(struct builder *b, const struct product *p, struct value *rows)
{
    int kept = p->input->rank - p->summed_axes;
    int64_t dims[MAX_RANK] = {0};
    for (int i = 0; i < p->new_axes; i++)
        dim_constant(value_dim(p->weight, p->is_by_output ? i : p->summed_axes + i),
                     &dims[kept + i]);
    return build_reshape(b, rows, dims, (size_t)kept + (size_t)p->new_axes);
}

static struct value *build_multiple(struct builder *b, struct value *x, float factor)
{
    return factor == 1 ? x : BUILD(b, OP_MUL, x, build_scalar(b, x->dtype, factor));
}

struct value *product_leave(struct builder *b, const struct site *site, struct value *rows)
{
    const struct product *p = &site->product;
    struct value *y = build_cast(b, build_multiple(b, rows, p->alpha), p->weight->dtype);
    if (p->swaps_result)
        y = swap_last_axes(b, y, p->input->rank);
    if (p->new_axes > 1)
        y = split_last_axis(b, p, y);
    if (!p->bias || p->beta == 0)
        return y;
    value_refine(p->bias, y->dtype, shape_of_rank(RANK_UNKNOWN));
    return BUILD(b, site->precision == PRECISION_STATIC ? OP_SUM : OP_ADD, y,
                 build_multiple(b, p->bias, p->beta));
}
