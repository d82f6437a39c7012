/* Operators that sum over axes: matrix products, Einsum and reductions. */
#include <ctype.h>
#include <string.h>

#include "optimizer/shape/families.h"

static struct shape product_shape(struct shape a, struct shape b)
{
    if (a.rank < 1 || b.rank < 1)
        return shape_of_rank(RANK_UNKNOWN);
    dim_require_equal(a.dims[a.rank - 1], b.dims[b.rank > 1 ? b.rank - 2 : 0]);
    struct shape a_batch = a;
    struct shape b_batch = b;
    a_batch.rank -= a.rank > 1 ? 2 : 1;
    b_batch.rank -= b.rank > 1 ? 2 : 1;
    struct shape shape = shape_broadcast(a_batch, b_batch);
    if (a.rank > 1)
        shape_append(&shape, a.dims[a.rank - 2]);
    if (b.rank > 1)
        shape_append(&shape, b.dims[b.rank - 1]);
    return shape;
}

static bool multiply(const struct node *node, size_t right, enum dtype dtype)
{
    value_refine(node->outputs[0], dtype,
                 product_shape(input_shape(node, 0), input_shape(node, right)));
    return true;
}

static struct shape gemm_operand(const struct node *node, size_t index, const char *transposed)
{
    struct shape shape = shape_of_rank(2);
    int64_t swap = node_int(node, transposed, 0) != 0;
    shape.dims[0] = value_dim(node_input(node, index), swap);
    shape.dims[1] = value_dim(node_input(node, index), !swap);
    return shape;
}

/* From opset 29 on, A has any rank, and transA swaps its last two axes. */
static struct shape gemm_left(const struct node *node)
{
    if (node->graph->model->opset < 29)
        return gemm_operand(node, 0, "transA");
    struct shape shape = input_shape(node, 0);
    if (shape.rank >= 2 && node_int(node, "transA", 0)) {
        shape.dims[shape.rank - 2] = value_dim(node_input(node, 0), -1);
        shape.dims[shape.rank - 1] = value_dim(node_input(node, 0), -2);
    }
    return shape;
}

/* Copies subscripts up to a comma or an arrow, with `spread` digits for an ellipsis. */
static const char *parse_operand(const char *text, int spread, char *out)
{
    size_t count = 0;
    for (; *text && *text != ',' && *text != '-'; text++) {
        if (!strncmp(text, "...", 3) && spread >= 0 && spread <= 9 &&
            count + (size_t)spread <= MAX_RANK) {
            for (; spread >= 1; spread--)
                out[count++] = (char)('0' + spread);
            spread = -1;
            text += 2;
        } else if (isalpha((unsigned char)*text) && count < MAX_RANK) {
            out[count++] = *text;
        } else if (*text != ' ') {
            return NULL;
        }
    }
    out[count] = '\0';
    return text;
}

static int count_letters(const char *text)
{
    int count = 0;
    for (; *text && *text != ',' && *text != '-' && count <= MAX_RANK; text++)
        count += isalpha((unsigned char)*text) != 0;
    return count;
}

/* Only an equation with an arrow is understood, which is how exporters write them. */
bool einsum_subscripts(const struct node *node, struct subscripts *subscripts)
{
    const char *text = node_text(node, "equation", "");
    int widest = 0;
    if (node->input_count > MAX_EINSUM_INPUTS)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        int rank = node_input(node, i)->rank;
        int spread = rank - count_letters(text);
        widest = spread > widest ? spread : widest;
        text = parse_operand(text, spread, subscripts->inputs[i]);
        if (!text || (int)strlen(subscripts->inputs[i]) != rank ||
            *text++ != (i + 1 < node->input_count ? ',' : '-'))
            return false;
    }
    text = *text == '>' ? parse_operand(text + 1, widest, subscripts->output) : NULL;
    return text && !*text;
}

static struct dim length_of_letter(const struct node *node, const struct subscripts *subscripts,
                                   char letter)
{
    struct dim length = dim_of(1);
    for (size_t i = 0; i < node->input_count; i++) {
        const char *at = strchr(subscripts->inputs[i], letter);
        if (at)
            length =
                dim_broadcast(length, value_dim(node_input(node, i), at - subscripts->inputs[i]));
    }
    return length;
}

static struct shape einsum(const struct node *node)
{
    struct subscripts subscripts = {0};
    if (!einsum_subscripts(node, &subscripts))
        return shape_of_rank(RANK_UNKNOWN);
    struct shape shape = shape_of_rank((int64_t)strlen(subscripts.output));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = length_of_letter(node, &subscripts, subscripts.output[axis]);
    /* The axes that it sums over broadcast too, which may show them to be equal. */
    for (const char *letter = subscripts.inputs[0]; *letter; letter++)
        if (!strchr(subscripts.output, *letter))
            length_of_letter(node, &subscripts, *letter);
    return shape;
}

bool reduce_axes(const struct node *node, unsigned *axes)
{
    struct int_list list = node_int_list(node, "axes", 1);
    int rank = node_input(node, 0)->rank;
    if (rank < 0 || (list.given && !int_list_axes(&list, rank, axes)))
        return false;
    if (!list.count)
        *axes = node_int(node, "noop_with_empty_axes", 0) ? 0 : (1U << rank) - 1;
    return true;
}

static struct shape reduce(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    bool keeps = node_int(node, "keepdims", 1);
    unsigned axes = 0;
    if (!reduce_axes(node, &axes))
        return shape_of_rank(keeps ? shape.rank : RANK_UNKNOWN);
    for (int i = shape.rank - 1; i >= 0; i--) {
        if (axes >> i & 1 && keeps)
            shape.dims[i] = dim_of(1);
        else if (axes >> i & 1)
            shape_erase(&shape, i);
    }
    return shape;
}

static struct shape packed_product(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    shape_erase(&shape, shape.rank - 1);
    shape_append(&shape, dim_of(node_int(node, "N", -1)));
    return shape;
}

/* [batch, length, the values' width] */
static struct shape attended(const struct node *node)
{
    const struct value *input = node_input(node, 0);
    return (struct shape){
        3, {value_dim(input, 0), value_dim(input, 1), value_dim(node_input(node, 7), 1)}};
}

bool infer_contraction(const struct node *node)
{
    switch (node->op) {
    case OP_MAT_MUL:
    case OP_MS_GEMM_FAST_GELU:
        return multiply(node, 1,
                        node_input(node, node_input(node, 0)->dtype == DTYPE_UNKNOWN)->dtype);
    case OP_MAT_MUL_INTEGER:
        return multiply(node, 1, DTYPE_I32);
    case OP_MS_DYNAMIC_QUANTIZE_MAT_MUL:
    case OP_MS_MAT_MUL_INTEGER_TO_FLOAT:
        return multiply(node, 1, node_input(node, 2)->dtype);
    case OP_QLINEAR_MAT_MUL:
        return multiply(node, 3, node_input(node, 7)->dtype);
    case OP_MS_QORDERED_MAT_MUL:
        return multiply(node, 2, DTYPE_I8);
    case OP_MS_QORDERED_ATTENTION:
        value_refine(node->outputs[0], DTYPE_I8, attended(node));
        return true;
    case OP_MS_MAT_MUL_N_BITS:
        refine_output(node, 0, packed_product(node));
        return true;
    case OP_GEMM:
        refine_output(node, 0, product_shape(gemm_left(node), gemm_operand(node, 1, "transB")));
        return true;
    case OP_EINSUM:
        refine_output(node, 0, einsum(node));
        return true;
    default:
        return false;
    }
}

bool infer_reduction(const struct node *node)
{
    refine_output(node, 0, reduce(node));
    return true;
}
