/* Products and convolutions into which the runtime has drawn a Transpose or an activation. */
#include <string.h>

#include "optimizer/ir/edit.h"
#include "optimizer/passes/standard/standard.h"

/* With the first axis moved behind the other batch axes, and then the last two swapped. */
static struct value *transposed(struct builder *b, struct value *x, bool batches, bool matrices)
{
    if (x->rank < 2)
        return x;
    size_t rank = (size_t)x->rank;
    int64_t order[MAX_RANK];
    for (size_t i = 0; i < rank; i++)
        order[i] = (int64_t)(batches && i < rank - 1 ? (i + 1) % (rank - 1) : i);
    if (matrices) {
        order[rank - 1] = order[rank - 2];
        order[rank - 2] = (int64_t)rank - 1;
    }
    return build_transpose(b, x, order, rank);
}

bool spell_fused_mat_mul(struct spelling *s)
{
    static const char *const names[2][2] = {{"transBatchA", "transA"}, {"transBatchB", "transB"}};
    struct value *factors[2];
    for (size_t i = 0; i < 2; i++) {
        bool batches = node_int(s->node, names[i][0], 0);
        bool matrices = node_int(s->node, names[i][1], 0);
        if ((batches || matrices) && operand(s, i)->rank == RANK_UNKNOWN)
            return decline_shape_of(s, operand(s, i));
        factors[i] = transposed(s->b, operand(s, i), batches, matrices);
    }
    /* A small factor goes first, since the kernel applies it before it rounds the sums. */
    double alpha = node_float(s->node, "alpha", 1);
    bool first = s->dtype == DTYPE_F16 && alpha > -1 && alpha < 1;
    struct value *left = spell_scaled(s->b, factors[0], s->dtype, first ? alpha : 1);
    struct value *product = BUILD(s->b, OP_MAT_MUL, left, factors[1]);
    s->results[0] = spell_scaled(s->b, product, s->dtype, first ? 1 : alpha);
    return true;
}

static const struct activation {
    enum op op;
    const char *parameters[2];
} activations[] = {
    {OP_RELU, {0}},
    {OP_SIGMOID, {0}},
    {OP_TANH, {0}},
    {OP_SOFTPLUS, {0}},
    {OP_SOFTSIGN, {0}},
    {OP_CLIP, {0}},
    {OP_ELU, {"alpha"}},
    {OP_LEAKY_RELU, {"alpha"}},
    {OP_THRESHOLDED_RELU, {"alpha"}},
    {OP_SELU, {"alpha", "gamma"}},
    {OP_HARD_SIGMOID, {"alpha", "beta"}},
};

/* FusedConv lists the numbers, and FusedGemm has an attribute for each. */
static const float *parameter(const struct node *node, size_t index, const char *name)
{
    const struct attr *list = node_attr(node, "activation_params", ATTR_FLOATS);
    if (list)
        return index < list->count ? &list->floats[index] : NULL;
    const char *full = arena_printf(node->graph->model->arena, "activation_%s", name);
    const struct attr *own = node_attr(node, full, ATTR_FLOAT);
    return own ? &own->real : NULL;
}

static struct value *clip_bound(struct spelling *s, size_t index, const char *name)
{
    const float *bound = parameter(s->node, index, name);
    return bound ? build_scalar(s->b, s->dtype, *bound) : NULL;
}

static struct value *activated(struct spelling *s, const struct activation *a, struct value *x)
{
    if (a->op == OP_CLIP) {
        struct value *low = clip_bound(s, 0, "min");
        return BUILD(s->b, OP_CLIP, x, low, clip_bound(s, 1, "max"));
    }
    struct node *node = STAGE(s->b, a->op, x);
    for (size_t i = 0; i < COUNT_OF(a->parameters) && a->parameters[i]; i++) {
        const float *number = parameter(s->node, i, a->parameters[i]);
        if (number)
            stage_float(node, a->parameters[i], *number);
    }
    return stage_finish(node);
}

static bool finish_activated(struct spelling *s, struct value *x)
{
    const char *name = node_text(s->node, "activation", "");
    s->results[0] = x;
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (!strcmp(name, op_type(activations[i].op)))
            s->results[0] = activated(s, &activations[i], x);
    return !*name || s->results[0] != x || decline_feature(s, name);
}

/* With those of the node's attributes that the standard operator has. */
static struct value *plain(struct spelling *s, enum op op, struct value *x, struct value *weight)
{
    struct node *node = STAGE(s->b, op, x, weight, operand(s, 2));
    stage_attrs_of(node, s->node);
    for (const struct attr *attr = s->node->attrs; attr; attr = attr->next)
        if (!op_takes_attribute(op, attr->name))
            node_drop_attr(node, attr->name);
    return stage_finish(node);
}

bool spell_fused_gemm(struct spelling *s)
{
    return finish_activated(s, plain(s, OP_GEMM, operand(s, 0), operand(s, 1)));
}

bool spell_fused_conv(struct spelling *s)
{
    struct value *result = plain(s, OP_CONV, operand(s, 0), operand(s, 1));
    return finish_activated(s, spell_sum(s->b, result, operand(s, 3)));
}

bool spell_nhwc_conv(struct spelling *s)
{
    if (operand(s, 1)->rank != 4)
        return decline_shape_of(s, operand(s, 1));
    struct value *x = build_transpose(s->b, operand(s, 0), INTS(0, 3, 1, 2));
    struct value *weight = build_transpose(s->b, operand(s, 1), INTS(0, 3, 1, 2));
    s->results[0] = build_transpose(s->b, plain(s, OP_CONV, x, weight), INTS(0, 2, 3, 1));
    return true;
}
