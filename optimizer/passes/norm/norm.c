/* A norm over the last axes becomes LayerNormalization or, if it does not centre, an RMS norm. */
#include "optimizer/passes/norm/norm.h"

static enum op fused_op(const struct match *m)
{
    if (match_value(m, "mean"))
        return OP_LAYER_NORM;
    bool is_standard =
        m->context->options->target == TARGET_ONNX || target_has(m->context, OP_RMS_NORM);
    return is_standard ? OP_RMS_NORM : OP_SIMPLIFIED_NORM;
}

/* How many trailing axes a mean covers while keeping them; 0 if it does something else. */
static int trailing_axes(const struct match *m, const char *name)
{
    const struct averaging *mean = match_mean(m, name);
    const struct value *x = match_value(m, "x");
    if (!mean->keeps_axes || !mean->axes)
        return 0;
    if (__builtin_ctz(mean->axes) + __builtin_popcount(mean->axes) == mean->rank)
        return __builtin_popcount(mean->axes);
    /* It makes no difference whether an axis of length 1 is averaged. */
    unsigned units = mean->rank == x->rank ? unit_axes(x) : 0;
    if (!(mean->axes & ~units))
        return 0;
    int first = __builtin_ctz(mean->axes & ~units);
    int count = mean->rank - first;
    return __builtin_popcount((mean->axes | units) >> first) == count ? count : 0;
}

static bool check_axes(const struct match *m, struct reason *why)
{
    static const char *const means[] = {"variance", "mean", "mean2"};
    const struct value *x = match_value(m, "x");
    if (x->rank < 0)
        return decline(why, WHY_SHAPE, "the rank of %s is unknown", value_label(x));
    for (size_t i = 0; i < COUNT_OF(means); i++)
        if (match_mean(m, means[i]) && !trailing_axes(m, means[i]))
            return decline(why, WHY_LAYOUT, "%s does not average over the last axes and keep them",
                           node_label(match_node(m, means[i])));
    return true;
}

static bool covers_one_element(const struct value *x, int count)
{
    struct shape shape = value_shape(x);
    return dim_is(shape_product(&shape, shape.rank - count, shape.rank), 1);
}

bool check_last_axes(const struct match *m, const struct value *x, int count, struct reason *why)
{
    const struct value *parameters[] = {match_value(m, "gamma"), match_value(m, "beta")};
    int64_t dims[MAX_RANK] = {0};
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i] && !spans_last_axes(parameters[i], x, count))
            return decline(why, WHY_SHAPE, "%s is not known to have the normalized dims of %s",
                           value_label(parameters[i]), value_label(x));
    if (!parameters[0] && !norm_dims(x, count, dims))
        return decline(why, WHY_SHAPE,
                       "the normalized dims of %s are not known to be constant and to have at most "
                       "%d elements",
                       value_label(x), MAX_ONES);
    return !covers_one_element(x, count) || target_takes(m->context, FORM_NORM_OF_ONE_ELEMENT, why);
}

static bool guard(const struct match *m, struct reason *why)
{
    return target_runs(m->context, fused_op(m), norm_type(m), why) && check_axes(m, why) &&
           check_formula(m, why) &&
           check_last_axes(m, match_value(m, "x"), trailing_axes(m, "variance"), why);
}

static struct value *build_parameter(struct builder *b, const struct match *m, const char *name,
                                     int count)
{
    struct value *value = build_last_axes(b, match_value(m, name), count);
    return value ? build_cast(b, value, norm_type(m)) : NULL;
}

struct node *stage_norm(struct builder *b, const struct match *m, struct value *x, int count)
{
    int64_t dims[MAX_RANK] = {0};
    struct value *input = build_cast(b, x, norm_type(m));
    struct value *gamma = build_parameter(b, m, "gamma", count);
    if (!gamma && norm_dims(x, count, dims))
        gamma = build_filled(b, norm_type(m), dims, (size_t)count, 1);
    struct node *node = STAGE(b, fused_op(m), input, gamma, build_parameter(b, m, "beta", count));
    stage_int(node, "axis", -count);
    if (covers_one_element(x, count))
        target_note(b->context, node, FORM_NORM_OF_ONE_ELEMENT);
    return node;
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct node *node = stage_norm(b, m, match_value(m, "x"), trailing_axes(m, "variance"));
    stage_float(node, "epsilon", (float)match_scalar(m, "epsilon"));
    give_statistics(b, m, node);
    return build_cast(b, stage_finish(node), match_dtype(m));
}

#define NEAR_MISSES(c)                                                                             \
    NEAR_MISS("prod(#factor, " c ", sum(#epsilon, Sqrt(" MEAN_SQUARE(c) "))^-1)",                  \
              explain_epsilon),                                                                    \
        NEAR_MISS("prod(#factor, " c ", sum(#epsilon, @mean(Pow(" c ", power)))^-0.5)",            \
                  explain_power)

#define REDUCED_SQUARES                                                                            \
    "either(ReduceMean|GlobalAveragePool|ReduceSum(prod(#square, c^2)), "                          \
    "ReduceSumSquare|ReduceL2(c))"

#define BATCH_RULE(text)                                                                           \
    {                                                                                              \
        text, .through_casts = true, .guard = batch_form_guard, .rewrite = batch_form_rewrite      \
    }

static const struct rule layer_norm_rules[] = {
    CENTRED_RULES(.guard = guard, .gives = norm_gives, .rewrite = rewrite),
    BATCH_RULE("Add(Mul(" BATCH_FORM ", gamma), beta)"),
    BATCH_RULE("Mul(" BATCH_FORM ", gamma)"),
    BATCH_RULE(BATCH_FORM),
    NEAR_MISSES(CENTRED("mean")),
    LAST_RESORT(REDUCED_SQUARES, explain_layer_norm),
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

#define RESCALED "#factor, x, sum(#epsilon, " MEAN_SQUARE("x") ")^-0.5"

static const struct rule rms_norm_rules[] = {
    {"prod(" RESCALED ", gamma)", .through_casts = true, .guard = guard, .rewrite = rewrite},
    {"prod(" RESCALED ")", .through_casts = true, .guard = guard, .rewrite = rewrite},
    NEAR_MISSES("x"),
    LAST_RESORT(REDUCED_SQUARES, explain_rms_norm),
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
