/* a @ b + c becomes Gemm(a, b, c), and a Transpose of b becomes its transB. */
#include <inttypes.h>

#include "optimizer/passes/linear/product_fold.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"
#include "optimizer/target/target.h"

/* Between Q and DQ nodes, runtimes look for the MatMul that the quantizer left. */
static bool is_plain_matrix(const struct value *value)
{
    return value->rank == 2 && !is_dequantized(value);
}

static bool multiplies_matrices(const struct match *m)
{
    return is_plain_matrix(match_value(m, "a")) && is_plain_matrix(match_value(m, "b"));
}

/* Older releases have a MatMul for that, and no Gemm. */
static bool may_sum_nothing(const struct node *product)
{
    return product->op == OP_MAT_MUL && !dim_at_least(value_dim(node_input(product, 0), 1), 1) &&
           !dim_at_least(value_dim(node_input(product, 1), 0), 1);
}

static bool check_gemm(const struct match *m, const struct node *product, int64_t since,
                       struct reason *why)
{
    const struct model *model = m->context->model;
    if (model->redefined[OP_GEMM])
        return false;
    if (model->opset < since)
        return decline(why, WHY_TARGET,
                       "this form of Gemm needs opset %" PRId64 ", and the model has %" PRId64,
                       since, model->opset);
    if (!dtype_is_float(match_dtype(m)))
        return decline(why, WHY_TYPE, "the product is %s, and runtimes have Gemm for floats only",
                       dtype_name(match_dtype(m)));
    return !may_sum_nothing(product) || target_takes(m->context, FORM_EMPTY_GEMM, why);
}

/* Add broadcasts both ways, and Gemm only towards the product. */
static bool broadcasts_to(const struct value *addend, const struct value *product)
{
    if (addend->rank < 0 || addend->rank > 2)
        return false;
    for (int axis = -addend->rank; axis < 0; axis++)
        if (!dim_is(value_dim(addend, axis), 1) &&
            !dim_equal(value_dim(addend, axis), value_dim(product, axis)))
            return false;
    return true;
}

static bool add_guard(const struct match *m, struct reason *why)
{
    const struct value *product = match_value(m, "product");
    const struct value *c = match_value(m, "c");
    if (!multiplies_matrices(m) || node_input(product->producer, 2) || c == product)
        return false;
    /* A residual that does not fit is no near miss. */
    if (!looks_like_bias(c) &&
        (!broadcasts_to(c, product) || match_is_needed_elsewhere(m, product)))
        return false;
    if (!broadcasts_to(c, product))
        return decline(why, WHY_SHAPE, "%s may widen the product %s", value_label(c),
                       value_label(product));
    return check_gemm(m, product->producer, 7, why);
}

/* Starts from the attributes of `old`, a MatMul or a Gemm. */
static struct node *stage_gemm(struct builder *b, const struct match *m, const struct node *old,
                               struct value *c, bool flips_b)
{
    struct node *node = STAGE(b, OP_GEMM, match_value(m, "a"), match_value(m, "b"), c);
    if (node_float(old, "alpha", 1) != 1)
        stage_float(node, "alpha", node_float(old, "alpha", 1));
    if (node_input(old, 2) && node_float(old, "beta", 1) != 1)
        stage_float(node, "beta", node_float(old, "beta", 1));
    if (node_int(old, "transA", 0))
        stage_int(node, "transA", 1);
    if ((node_int(old, "transB", 0) != 0) != flips_b)
        stage_int(node, "transB", 1);
    node->release = old->release;
    if (may_sum_nothing(old))
        target_note(b->context, node, FORM_EMPTY_GEMM);
    return node;
}

static struct value *add_rewrite(struct builder *b, const struct match *m)
{
    return stage_finish(stage_gemm(b, m, match_node(m, "product"), match_value(m, "c"), false));
}

/* quantize_dynamic undoes transB by turning the weight in place, under all its other readers. */
static bool shares_weight(const struct match *m)
{
    const struct value *b = match_value(m, "b");
    return b->tensor && !node_int(m->root, "transB", 0) &&
           (!value_only_reader(b) || !value_only_reader(match_value(m, "turned")));
}

static bool transpose_guard(const struct match *m, struct reason *why)
{
    int permutation[MAX_RANK];
    if (!multiplies_matrices(m) ||
        transpose_permutation(match_node(m, "turned"), permutation) != 2 || permutation[0] != 1)
        return false;
    if (shares_weight(m))
        return decline(why, WHY_SHARED_VALUE,
                       "%s has other readers, which quantizers break if a Gemm transposes it",
                       value_label(match_value(m, "b")));
    return check_gemm(m, m->root, node_input(m->root, 2) ? 7 : 11, why);
}

static struct value *transpose_rewrite(struct builder *b, const struct match *m)
{
    return stage_finish(stage_gemm(b, m, m->root, node_input(m->root, 2), true));
}

#define FOLD(pattern)                                                                              \
    {                                                                                              \
        pattern, .waits = true, .guard = product_fold_guard, .rewrite = product_fold_rewrite       \
    }

static const struct rule rules[] = {
    {"Add(product=MatMul|Gemm(a, b), c)", .waits = true, .guard = add_guard,
     .rewrite = add_rewrite},
    {"MatMul|Gemm(a, turned=*Transpose(b))", .waits = true, .guard = transpose_guard,
     .rewrite = transpose_rewrite},
    FOLD("BatchNormalization(product=MatMul|Gemm())"),
    FOLD("Add|Sub|Mul|Div(product=MatMul|Gemm(), k)"),
    FOLD("Add|Sub|Mul|Div(sum=Add(product=MatMul(), bias), k)"),
    {0},
};

const struct pass gemm_pass = {
    .info.name = "gemm",
    .info.summary =
        "A 2-D MatMul with its Add becomes Gemm, and a product takes in a norm or a scale.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "Gemm",
    .stage = STAGE_LINEAR,
    .rules = rules,
};
