/* norm(x + skip + bias) becomes SkipLayerNormalization, or its simplified form for an RMS norm. */
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

#define SUM_OUTPUT 3

static enum op fused_op(const struct node *norm)
{
    return norm->op == OP_LAYER_NORM ? OP_MS_SKIP_NORM : OP_MS_SKIP_SIMPLIFIED_NORM;
}

static bool is_one_row(const struct value *skip, const struct value *x)
{
    return x->rank == 3 && (skip->rank == 2 || (skip->rank == 3 && dim_is(value_dim(skip, 0), 1)));
}

/* The kernel does not check the batch, and repeats the skip over it. So x must be the larger. */
static bool fits_kernel(const struct value *x, const struct value *skip)
{
    return has_like_shape(x, skip) ||
           (is_one_row(skip, x) && dim_named_alike(value_dim(x, -2), value_dim(skip, -2)) &&
            dim_equal(value_dim(x, -1), value_dim(skip, -1)));
}

static bool skip_guard(const struct match *m, struct reason *why)
{
    const struct value *sum = match_value(m, "sum");
    const struct value *x = match_value(m, "x");
    const struct value *skip = match_value(m, "skip");
    /* The Add of a bias or a number is no residual. */
    if (x->rank == 0 || x->rank == 1 || skip->rank == 0 || skip->rank == 1)
        return false;
    if (!target_runs(m->context, fused_op(m->root), sum->dtype, why) ||
        (sum->dtype == DTYPE_F16 && !target_takes(m->context, FORM_HALF_SKIP_NORM, why)))
        return false;
    if (sum->rank != 2 && sum->rank != 3)
        return decline(why, WHY_SHAPE, "%s is not known to have rank 2 or 3", value_label(sum));

    if (!fits_kernel(x, skip))
        return decline(why, WHY_SHAPE,
                       "%s and %s are not known to have one shape, up to a batch of 1",
                       value_label(x), value_label(skip));
    return check_norm_of_sum(m->root, sum, why);
}

static struct value *skip_rewrite(struct builder *b, const struct match *m)
{
    struct value *sum = match_value(m, "sum");
    struct value *gamma = build_last_axes(b, node_input(m->root, 1), 1);
    struct value *beta = build_last_axes(b, node_input(m->root, 2), 1);
    struct value *x = build_repeated(b, match_value(m, "x"), match_value(m, "skip"), sum, 0);
    struct value *skip = match_value(m, "skip");
    if (!value_same_shape(skip, x) &&
        !(is_one_row(skip, x) && dim_equal(value_dim(skip, -2), value_dim(x, -2))))
        skip = BUILD(b, OP_EXPAND, skip, BUILD(b, OP_SHAPE, x));
    struct node *node = STAGE(b, fused_op(m->root), x, skip, gamma, beta);
    if (sum->dtype == DTYPE_F16)
        target_note(b->context, node, FORM_HALF_SKIP_NORM);
    stage_float(node, "epsilon", norm_epsilon(m->root));
    if (match_is_needed_elsewhere(m, sum))
        builder_replace(b, sum, stage_output(b, node, SUM_OUTPUT));
    return stage_finish(node);
}

static const struct rule skip_layer_norm_rules[] = {
    {"LayerNormalization|SimplifiedLayerNormalization|RMSNormalization(sum=*Add(x, skip))",
     .guard = skip_guard, .rewrite = skip_rewrite},
    {0},
};

const struct pass skip_layer_norm_pass = {
    .info.name = "skip_layer_norm",
    .info.is_tuned = true,
    .info.summary = "Takes a residual Add into the layer or RMS norm after it.",
    .info.usable_on = ON_RUNTIME,
    .info.default_on = ON_GPU, /* It measures slower on the CPU; see docs/performance.md. */
    .info.operators = "com.microsoft.SkipLayerNormalization "
                      "com.microsoft.SkipSimplifiedLayerNormalization",
    .stage = STAGE_BIASES,
    .rules = skip_layer_norm_rules,
};

static size_t bias_slot(const struct node *node)
{
    return node->op == OP_MS_SKIP_NORM ? 4 : 3;
}

static bool bias_guard(const struct match *m, struct reason *why)
{
    const struct value *bias = match_value(m, "bias");
    if (node_input(m->root, bias_slot(m->root)) || !looks_like_bias(bias))
        return false;
    if (match_value(m, "biased") == match_value(m, "other"))
        return decline(why, WHY_SHARED_VALUE, "the biased value is both the input and the skip");
    return check_bias(bias, match_value(m, "x"), why) &&
           (m->root->op == OP_MS_SKIP_NORM ||
            target_takes(m->context, FORM_SKIP_RMS_NORM_WITH_BIAS, why));
}

static struct value *take_bias(struct builder *b, const struct match *m, size_t slot)
{
    struct value *inputs[5] = {0};
    for (size_t i = 0; i < m->root->input_count; i++)
        inputs[i] = node_input(m->root, i);
    inputs[slot] = match_value(m, "x");
    inputs[bias_slot(m->root)] = build_last_axes(b, match_value(m, "bias"), 1);
    /* OpenVINO cannot take an empty name in front of the bias. */
    struct value *gamma = node_input(m->root, 2);
    if (m->root->op == OP_MS_SKIP_NORM && !inputs[3] && dtype_is_float(gamma->dtype))
        inputs[3] = build_zeros_like(b, gamma);
    struct node *node = stage_node(b, m->root->op, inputs, COUNT_OF(inputs));
    stage_attrs_of(node, m->root);
    node->release = m->root->release;
    if (node->op == OP_MS_SKIP_SIMPLIFIED_NORM)
        target_note(b->context, node, FORM_SKIP_RMS_NORM_WITH_BIAS);
    for (size_t i = 1; i < m->root->output_count; i++)
        if (m->root->outputs[i])
            builder_replace(b, m->root->outputs[i], stage_output(b, node, i));
    return stage_finish(node);
}

static struct value *take_input_bias(struct builder *b, const struct match *m)
{
    return take_bias(b, m, 0);
}

static struct value *take_skip_bias(struct builder *b, const struct match *m)
{
    return take_bias(b, m, 1);
}

#define SKIP_NORM "ms.SkipLayerNormalization|ms.SkipSimplifiedLayerNormalization"

static const struct rule bias_skip_layer_norm_rules[] = {
    {SKIP_NORM "(biased=Add(x, bias), other)", .keeps_outputs = true, .guard = bias_guard,
     .rewrite = take_input_bias},
    {SKIP_NORM "(other, biased=Add(x, bias))", .keeps_outputs = true, .guard = bias_guard,
     .rewrite = take_skip_bias},
    {0},
};

const struct pass bias_skip_layer_norm_pass = {
    .info.name = "bias_skip_layer_norm",
    .info.summary = "Takes the Add of a bias into the skip norm after it.",
    .info.usable_on = ON_RUNTIME,
    .info.default_on = ON_RUNTIME,
    .info.operators = "com.microsoft.SkipLayerNormalization "
                      "com.microsoft.SkipSimplifiedLayerNormalization",
    .stage = STAGE_BIASES,
    .rules = bias_skip_layer_norm_rules,
};
