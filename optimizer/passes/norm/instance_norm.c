/* A norm over all axes behind the channels becomes InstanceNormalization, whose length may vary. */
#include "optimizer/passes/norm/formula.h"
#include "optimizer/rewrite/reshape.h"

static bool is_instance_norm(const struct match *m)
{
    const struct value *x = match_value(m, "x");
    int64_t dims[MAX_RANK];
    unsigned units = unit_axes(x);
    if (x->rank < 3 || !norm_axes(m) || (norm_axes(m) | units) != (((1U << x->rank) - 4) | units))
        return false;
    /* Without parameters for the channels, one of a fixed width is better seen as a layer norm. */
    bool has_parameters = match_value(m, "gamma") || match_value(m, "beta");
    return has_parameters ? parameters_lie_along(m, 1) : !norm_dims(x, x->rank - 2, dims);
}

/* ONNX Runtime's kernel crashes on such a channel. A GlobalAveragePool refuses it already. */
static bool may_have_empty_channel(const struct match *m)
{
    const struct value *x = match_value(m, "x");
    if (m->anchor->op == OP_GLOBAL_AVERAGE_POOL && value_same_shape(node_input(m->anchor, 0), x))
        return false;
    for (int axis = 2; axis < x->rank; axis++)
        if (!dim_is_positive(value_dim(x, axis), FOOTING_PROOF))
            return true;
    return false;
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *x = match_value(m, "x");
    int64_t channels = 0;
    if (!is_instance_norm(m) || !target_runs(m->context, OP_INSTANCE_NORM, norm_type(m), why))
        return false;
    if (!dim_constant(value_dim(x, 1), &channels) || channels < 1 || channels > MAX_ONES)
        return decline(why, WHY_SHAPE,
                       "%s is not known to have a fixed number of channels, at most %d",
                       value_label(x), MAX_ONES);
    if (m->context->model->opset < ALLOW_ZERO_OPSET && may_have_empty_channel(m))
        return decline(why, WHY_TARGET, "a norm whose length may be 0 needs opset %d",
                       ALLOW_ZERO_OPSET);
    return check_formula(m, why);
}

/* The dims as they are or, if one is 0, those of an empty batch of channels that are not empty. */
static struct value *build_safe_dims(struct builder *b, struct value *dims, int rank)
{
    int64_t signs[MAX_RANK] = {-1};
    for (int axis = 1; axis < rank; axis++)
        signs[axis] = 1;
    struct value *least = build_ints(b, signs, (size_t)rank);
    return BUILD(b, OP_MAX, BUILD(b, OP_MUL, dims, least), least);
}

static struct value *build_norm(struct builder *b, const struct match *m, struct value *x)
{
    struct value *gamma = build_parameter_along(b, m, "gamma", 1, 1);
    struct value *beta = build_parameter_along(b, m, "beta", 1, 0);
    struct node *node = STAGE(b, OP_INSTANCE_NORM, x, gamma, beta);
    stage_float(node, "epsilon", (float)match_scalar(m, "epsilon"));
    return stage_finish(node);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *x = build_cast(b, match_value(m, "x"), norm_type(m));
    if (!may_have_empty_channel(m))
        return build_cast(b, build_norm(b, m, x), match_dtype(m));
    struct value *dims = BUILD(b, OP_SHAPE, x);
    struct value *safe = BUILD(b, OP_RESHAPE, x, build_safe_dims(b, dims, x->rank));
    struct node *back = STAGE(b, OP_RESHAPE, build_norm(b, m, safe), dims);
    stage_int(back, "allowzero", 1);
    return build_cast(b, stage_finish(back), match_dtype(m));
}

static const struct rule rules[] = {
    CENTRED_RULES(.guard = guard, .rewrite = rewrite),
    {0},
};

const struct pass instance_norm_pass = {
    .info.name = "instance_norm",
    .info.summary = "A spelled-out instance normalization becomes InstanceNormalization.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "InstanceNormalization",
    .stage = STAGE_ACTIVATIONS,
    .rules = rules,
};
