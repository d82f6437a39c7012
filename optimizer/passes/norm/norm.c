/*
 * c / sqrt(mean(c^2) + epsilon) * gamma + beta becomes one node. In a layer norm c is x - mean(x),
 * and in an RMS norm it is x. The rules go from the most to the least complete form.
 */
#include <math.h>

#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"

/* A norm without gamma gets one of ones, up to this length. */
#define MAX_ONES (1 << 16)

#define INVERSE_DEVIATION(c) "sum(#epsilon, @variance=ReduceMean(prod(#square, " c "^2)))^-0.5"
#define CENTRED(mean) "Sub(x, " mean "=ReduceMean(x))"
#define STANDARDIZED "#factor, " CENTRED("mean") ", " INVERSE_DEVIATION(CENTRED("mean2"))
#define RESCALED "#factor, x, " INVERSE_DEVIATION("x")

static enum op fused_op(const struct match *m)
{
    if (match_value(m, "mean"))
        return OP_LAYER_NORM;
    bool is_standard =
        m->context->options->target == TARGET_ONNX || target_has(m->context, OP_RMS_NORM);
    return is_standard ? OP_RMS_NORM : OP_SIMPLIFIED_NORM;
}

/* The type to compute in: one that holds the input, the parameters and the result. */
static enum dtype working_type(const struct match *m)
{
    static const char *const names[] = {"x", "gamma", "beta"};
    enum dtype dtype = match_dtype(m);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct value *value = match_value(m, names[i]);
        if (value && value->dtype && !dtype_holds(dtype, value->dtype))
            dtype = dtype_holds(value->dtype, dtype) ? value->dtype : DTYPE_F32;
    }
    return dtype;
}

/* How many trailing axes a mean covers while keeping them; 0 if it does something else. */
static int trailing_axes(const struct node *mean)
{
    unsigned axes = 0;
    if (!node_int(mean, "keepdims", 1) || !reduce_axes(mean, &axes) || !axes)
        return 0;
    int count = __builtin_popcount(axes);
    return __builtin_ctz(axes) + count == node_input(mean, 0)->rank ? count : 0;
}

static bool check_axes(const struct match *m, struct reason *why)
{
    static const char *const means[] = {"variance", "mean", "mean2"};
    const struct value *x = match_value(m, "x");
    if (x->rank < 0)
        return decline(why, WHY_SHAPE, "the rank of %s is unknown", value_label(x));
    for (size_t i = 0; i < COUNT_OF(means); i++) {
        const struct node *mean = match_node(m, means[i]);
        if (mean && !trailing_axes(mean))
            return decline(why, WHY_LAYOUT, "%s does not average over the last axes and keep them",
                           node_label(mean));
        if (mean && trailing_axes(mean) != trailing_axes(m->anchor))
            return decline(why, WHY_LAYOUT, "the mean and the variance cover different axes");
    }
    return match_keeps_rank(m, x, why);
}

static bool check_numbers(const struct match *m, struct reason *why)
{
    double epsilon = match_scalar(m, "epsilon");
    if (match_scalar(m, "factor") != 1 || match_scalar(m, "square") != 1)
        return decline(why, WHY_CONSTANT,
                       "the result is scaled by %g and the squares by %g, need 1",
                       match_scalar(m, "factor"), match_scalar(m, "square"));
    if (!(epsilon >= 0 && epsilon <= dtype_largest(DTYPE_F32)))
        return decline(why, WHY_CONSTANT, "epsilon is %g, need a finite number from 0 up", epsilon);
    return true;
}

/* Dropping a rounding is harmless only where the result is rounded at least as coarsely. */
static bool check_casts(const struct match *m, struct reason *why)
{
    for (size_t i = 0; i < m->node_count; i++) {
        const struct node *node = m->nodes[i];
        enum dtype dtype = node->outputs[0]->dtype;
        bool is_cast = op_has(node->op, TRAIT_CASTS);
        if (is_cast && !dtype_holds(dtype, node_input(node, 0)->dtype) &&
            !dtype_holds(dtype, match_dtype(m)))
            return decline(why, WHY_TYPE, "%s rounds to %s on the way to a %s result",
                           node_label(node), dtype_name(dtype), dtype_name(match_dtype(m)));
    }
    return true;
}

static bool normalized_dims(const struct match *m, int64_t *dims)
{
    int count = trailing_axes(m->anchor);
    for (int i = 0; i < count; i++)
        if (!dim_constant(value_dim(match_value(m, "x"), i - count), &dims[i]))
            return false;
    int64_t length = dims_product(dims, (size_t)count);
    return length > 0 && length <= MAX_ONES;
}

static bool check_parameters(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    const struct value *parameters[] = {match_value(m, "gamma"), match_value(m, "beta")};
    int64_t dims[MAX_RANK] = {0};
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i] && !spans_last_axes(parameters[i], x, trailing_axes(m->anchor)))
            return decline(why, WHY_SHAPE, "%s is not known to have the normalized dims of %s",
                           value_label(parameters[i]), value_label(x));
    if (!parameters[0] && !normalized_dims(m, dims))
        return decline(why, WHY_SHAPE,
                       "the normalized dims of %s are not known to be constant and to have at most "
                       "%d elements",
                       value_label(x), MAX_ONES);
    return true;
}

static bool covers_one_element(const struct match *m)
{
    struct shape shape = value_shape(match_value(m, "x"));
    return dim_is(shape_product(&shape, shape.rank - trailing_axes(m->anchor), shape.rank), 1);
}

static bool guard(const struct match *m, struct reason *why)
{
    return target_runs(m->context, fused_op(m), working_type(m), why) && check_axes(m, why) &&
           check_numbers(m, why) && check_casts(m, why) && check_parameters(m, why) &&
           (!covers_one_element(m) || target_takes(m->context, FORM_NORM_OF_ONE_ELEMENT, why));
}

static struct value *build_parameter(struct builder *b, const struct match *m, const char *name)
{
    struct value *value = build_last_axes(b, match_value(m, name), trailing_axes(m->anchor));
    return value ? build_cast(b, value, working_type(m)) : NULL;
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    int count = trailing_axes(m->anchor);
    int64_t dims[MAX_RANK] = {0};
    struct value *x = build_cast(b, match_value(m, "x"), working_type(m));
    struct value *gamma = build_parameter(b, m, "gamma");
    if (!gamma && normalized_dims(m, dims))
        gamma = build_filled(b, working_type(m), dims, (size_t)count, 1);
    struct node *node = STAGE(b, fused_op(m), x, gamma, build_parameter(b, m, "beta"));
    stage_int(node, "axis", -count);
    stage_float(node, "epsilon", (float)match_scalar(m, "epsilon"));
    if (covers_one_element(m))
        target_note(b->context, node, FORM_NORM_OF_ONE_ELEMENT);
    return build_cast(b, stage_finish(node), match_dtype(m));
}

static bool explain_epsilon(const struct match *m, struct reason *why)
{
    return decline(why, WHY_UNEXPECTED_OP,
                   "epsilon is added after the square root of %s, not before",
                   node_label(m->anchor));
}

static bool explain_power(const struct match *m, struct reason *why)
{
    double power = 0;
    return !(value_scalar(match_value(m, "power"), &power) && power == 2) &&
           decline(why, WHY_CONSTANT, "%s averages a power other than the square",
                   node_label(m->anchor));
}

#define NEAR_MISSES(c)                                                                             \
    NEAR_MISS("prod(#factor, " c ", sum(#epsilon, Sqrt(@ReduceMean(prod(#square, " c "^2))))^-1)", \
              explain_epsilon),                                                                    \
        NEAR_MISS("prod(#factor, " c ", sum(#epsilon, @ReduceMean(Pow(" c ", power)))^-0.5)",      \
                  explain_power)

#define NORM_RULE(text)                                                                            \
    {                                                                                              \
        text, .through_casts = true, .guard = guard, .rewrite = rewrite                            \
    }

static const struct rule layer_norm_rules[] = {
    NORM_RULE("Add(prod(" STANDARDIZED ", gamma), beta)"),
    /* As Keras writes it: x * scale + (beta - mean * scale). */
    NORM_RULE("Add(Mul(x, scale=prod(#factor, " INVERSE_DEVIATION(
        CENTRED("mean2")) ", gamma)),"
                          "    Sub(beta, Mul(mean=ReduceMean(x), scale)))"),
    NORM_RULE("prod(" STANDARDIZED ", gamma)"),
    NORM_RULE("prod(" STANDARDIZED ")"),
    NEAR_MISSES(CENTRED("mean")),
    {0},
};

const struct pass layer_norm_pass = {
    .info.name = "layer_norm",
    .info.summary = "A spelled-out layer normalization becomes LayerNormalization.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "LayerNormalization com.microsoft.SkipLayerNormalization "
                      "com.microsoft.EmbedLayerNormalization",
    .stage = STAGE_ACTIVATIONS,
    .rules = layer_norm_rules,
};

static const struct rule rms_norm_rules[] = {
    NORM_RULE("prod(" RESCALED ", gamma)"),
    NORM_RULE("prod(" RESCALED ")"),
    NEAR_MISSES("x"),
    {0},
};

const struct pass rms_norm_pass = {
    .info.name = "rms_norm",
    .info.summary = "A spelled-out root-mean-square normalization becomes one node.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "RMSNormalization SimplifiedLayerNormalization "
                      "com.microsoft.SkipSimplifiedLayerNormalization",
    .stage = STAGE_ACTIVATIONS,
    .rules = rms_norm_rules,
};
