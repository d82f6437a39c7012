/* Q(DQ(a) @ DQ(weight) + bias + DQ(residual)), all symmetric int8, becomes QOrderedMatMul. */
#include "optimizer/passes/qordered/quantized.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

static bool check_residual(const struct node *residual, const struct value *product,
                           struct reason *why)
{
    const struct value *value = residual->outputs[0];
    bool fits = (has_like_shape(value, product) &&
                 dim_equal(value_dim(value, -1), value_dim(product, -1))) ||
                (value->rank == 3 && product->rank == 3 && dim_is(value_dim(value, 0), 1) &&
                 dim_named_alike(value_dim(value, 1), value_dim(product, 1)) &&
                 dim_equal(value_dim(value, 2), value_dim(product, 2)));
    if (!fits)
        return decline(why, WHY_SHAPE,
                       "the residual %s is not known to have the product's rows and columns",
                       value_label(value));
    return check_per_tensor(residual, why);
}

static bool check_constant_bias(const struct value *bias, const struct value *product,
                                struct reason *why)
{
    if (!value_tensor(bias))
        return decline(why, WHY_CONSTANT,
                       "the addend %s is neither a constant bias nor an int8 residual",
                       value_label(bias));
    return check_bias(bias, product, why);
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *a = match_value(m, "a");
    const struct value *product = match_value(m, "product");
    const struct value *bias = match_value(m, "bias");
    const struct node *residual = match_node(m, "residual");
    struct int8_activation activation;
    struct int8_weight weight;
    /* A dequantized addend is left to the rule that takes it as the residual. */
    if ((!residual && value_made_by(bias, OP_DEQUANTIZE)) ||
        !read_int8_activation(a, &activation, why) || !check_per_tensor(m->root, why) ||
        !read_int8_weight(match_value(m, "weight"), false, &weight, why))
        return false;
    if (a->rank != 2 && a->rank != 3)
        return decline(why, WHY_SHAPE, "%s is not known to have rank 2 or 3", value_label(a));
    return target_runs(m->context, OP_MS_QORDERED_MAT_MUL, DTYPE_I8, why) &&
           match_keeps_rank(m, product, why) &&
           (!bias || check_constant_bias(bias, product, why)) &&
           (!residual || check_residual(residual, product, why));
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    const struct node *residual = match_node(m, "residual");
    struct int8_activation activation;
    struct int8_weight weight;
    struct reason unused;
    read_int8_activation(match_value(m, "a"), &activation, &unused);
    read_int8_weight(match_value(m, "weight"), false, &weight, &unused);

    struct value *inputs[8] = {build_int8_activation(b, &activation)};
    inputs[1] = build_tensor_scale(b, activation.dequantize);
    inputs[2] = build_column_major(b, &weight);
    inputs[3] =
        value_count(weight.scale) == 1 ? build_reshape(b, weight.scale, NULL, 0) : weight.scale;
    inputs[4] = build_tensor_scale(b, m->root);
    inputs[5] = build_last_axes(b, match_value(m, "bias"), 1);
    inputs[6] = residual ? node_input(residual, 0) : NULL;
    if (residual) {
        const struct value *result = m->root->outputs[0];
        unsigned columns = 1U << (inputs[0]->rank - 1);
        inputs[0] = build_repeated(b, inputs[0], inputs[6], result, columns);
        /* The kernel repeats a batch of 1 by itself. */
        inputs[6] =
            build_repeated(b, inputs[6], inputs[0], result, columns | (inputs[0]->rank == 3));
    }
    inputs[7] = residual ? build_tensor_scale(b, residual) : NULL;
    struct node *node = stage_node(b, OP_MS_QORDERED_MAT_MUL, inputs, COUNT_OF(inputs));
    stage_int(node, "order_A", ORDER_ROW_MAJOR);
    stage_int(node, "order_B", ORDER_COLUMN_MAJOR);
    stage_int(node, "order_Y", ORDER_ROW_MAJOR);
    return stage_finish(node);
}

#define PRODUCT "product=@MatMul(a, weight)"
#define RESIDUAL "residual=*DequantizeLinear()"
#define RULE(sum)                                                                                  \
    {                                                                                              \
        "QuantizeLinear(" sum ")", .guard = guard, .rewrite = rewrite                              \
    }

static const struct rule rules[] = {
    RULE("sum(" PRODUCT ", " RESIDUAL ", bias)"),
    RULE("Add(" PRODUCT ", " RESIDUAL ")"),
    RULE("Add(" PRODUCT ", bias)"),
    RULE(PRODUCT),
    {0},
};

const struct pass qordered_matmul_pass = {
    .info.name = "qordered_matmul",
    .info.summary = "A symmetric int8 MatMul with its bias and residual becomes QOrderedMatMul.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_NONE,
    .info.operators = "com.microsoft.QOrderedMatMul",
    .stage = STAGE_QUANTIZED,
    .rules = rules,
};
