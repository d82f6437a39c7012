#include "optimizer/rewrite/operands.h"

#include "optimizer/rewrite/sizes.h"
#include <string.h>

#include "optimizer/ir/order.h"
#include "optimizer/target/target.h"

/* A longer bias of zeros is computed from the scale. */
#define MAX_ZEROS (1 << 16)

bool spans_last_axes(const struct value *vector, const struct value *x, int count)
{
    if (vector->rank < count || vector->rank > x->rank)
        return false;
    for (int i = 1; i <= vector->rank; i++)
        if (!dim_equal(value_dim(vector, -i), i <= count ? value_dim(x, -i) : dim_of(1)))
            return false;
    return true;
}

struct value *build_last_axes(struct builder *b, struct value *vector, int count)
{
    if (!vector || vector->rank == count)
        return vector;
    struct shape shape = value_shape(vector);
    int64_t numbers[MAX_RANK];
    int extra = vector->rank - count;
    if (value_count(vector) > 0 && shape_constants(&shape, numbers))
        return build_reshape(b, vector, numbers + extra, (size_t)count);
    for (int i = 0; i < extra; i++)
        numbers[i] = i;
    return build_squeeze(b, vector, numbers, (size_t)extra);
}

struct value *build_zeros_like(struct builder *b, struct value *scale)
{
    struct shape shape = value_shape(scale);
    int64_t dims[MAX_RANK];
    if (shape_constants(&shape, dims) && value_count(scale) >= 0 && value_count(scale) <= MAX_ZEROS)
        return build_filled(b, scale->dtype, dims, (size_t)shape.rank, 0);
    return BUILD(b, OP_MUL, scale, build_scalar(b, scale->dtype, 0));
}

bool looks_like_bias(const struct value *addend)
{
    return addend->rank == 1 || addend->tensor;
}

bool check_bias(const struct value *bias, const struct value *x, struct reason *why)
{
    if (spans_last_axes(bias, x, 1))
        return true;
    return decline(why, WHY_SHAPE, "%s is not known to be a vector as long as the last axis of %s",
                   value_label(bias), value_label(x));
}

bool is_shape_use(const struct use *use)
{
    return use->node && use->node->op == OP_SHAPE && use->node->graph == use->value->graph;
}

bool is_dequantized(const struct value *value)
{
    return value_made_by(value, OP_DEQUANTIZE) || value_made_by(value, OP_MS_DEQUANTIZE);
}

bool gelu_is_tanh(const struct node *node)
{
    return node->op == OP_MS_FAST_GELU || !strcmp(node_text(node, "approximate", "none"), "tanh");
}

/* FastGelu refuses a tensor of rank 0, and the standard operator does not. */
static enum op tanh_gelu_op(const struct context *context, const struct value *x)
{
    bool needs_standard = x->rank < 1 && target_has(context, OP_GELU);
    return context->options->target == TARGET_ONNX || needs_standard ? OP_GELU : OP_MS_FAST_GELU;
}

bool check_tanh_gelu(const struct context *context, const struct value *x, enum dtype dtype,
                     struct reason *why)
{
    if (!target_runs(context, tanh_gelu_op(context, x), dtype, why))
        return false;
    if (tanh_gelu_op(context, x) == OP_MS_FAST_GELU && x->rank < 1)
        return decline(why, WHY_SHAPE, "%s may have rank 0, which FastGelu refuses",
                       value_label(x));
    return true;
}

struct value *build_tanh_gelu(struct builder *b, struct value *x)
{
    struct node *node = STAGE(b, tanh_gelu_op(b->context, x), x);
    if (node->op == OP_GELU)
        stage_text(node, "approximate", "tanh");
    return stage_finish(node);
}

static bool check_parameter(const struct value *parameter, const struct value *sum,
                            struct reason *why)
{
    if (!parameter)
        return true;
    if (parameter->dtype != sum->dtype)
        return decline(why, WHY_TYPE, "%s is %s, and the input is %s", value_label(parameter),
                       dtype_name(parameter->dtype), dtype_name(sum->dtype));
    if (value_may_depend_on(parameter, sum))
        return decline(why, WHY_SHARED_VALUE, "%s may be computed from the sum",
                       value_label(parameter));
    return check_bias(parameter, sum, why);
}

bool check_norm_of_sum(const struct node *norm, const struct value *sum, struct reason *why)
{
    if (axis_within(node_int(norm, "axis", -1), sum->rank) != sum->rank - 1)
        return decline(why, WHY_LAYOUT, "the norm covers more than the last axis");
    return check_parameter(node_input(norm, 1), sum, why) &&
           check_parameter(node_input(norm, 2), sum, why);
}

float norm_epsilon(const struct node *norm)
{
    return node_float(norm, "epsilon", 1e-5F);
}

bool has_like_shape(const struct value *a, const struct value *b)
{
    bool is_alike = a->rank >= 0 && a->rank == b->rank;
    for (int axis = 0; is_alike && axis < a->rank; axis++)
        is_alike = dim_named_alike(value_dim(a, axis), value_dim(b, axis));
    return is_alike;
}

struct value *build_repeated(struct builder *b, struct value *x, struct value *other,
                             const struct value *result, unsigned kept_axes)
{
    struct shape shape = shape_of_rank(x->rank);
    bool is_idle = true;
    for (int axis = 0; axis < x->rank; axis++) {
        struct dim own = value_dim(x, axis);
        struct dim its =
            x->rank - axis > other->rank ? dim_of(1) : value_dim(other, axis - x->rank);
        bool stays = kept_axes >> axis & 1 || dim_equal(own, value_dim(result, axis)) ||
                     dim_broadcasts_to(its, own);
        shape.dims[axis] = stays ? dim_of(1) : its;
        is_idle = is_idle && stays;
    }
    if (is_idle || !kept_axes)
        return is_idle ? x : BUILD(b, OP_EXPAND, x, BUILD(b, OP_SHAPE, other));
    struct arena *scratch = b->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct sizes sizes;
    sizes_init(&sizes, b->graph);
    sizes_offer(&sizes, other);
    x = BUILD(b, OP_EXPAND, x, sizes_build(b, &sizes, &shape));
    arena_rewind(scratch, mark);
    return x;
}
