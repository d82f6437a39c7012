/*
 * ONNX Runtime rewrites a model as it loads it, and gets some valid forms wrong. A changed model
 * may meet such a fault where the original did not, if only because more of its shapes are plain.
 */
#include "optimizer/passes/detours/faults.h"

#include "optimizer/ir/edit.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/sizes.h"
#include "optimizer/target/target.h"

/* Whether it moves the first axis, and no other, to one of the last two places. */
static bool moves_batch_inwards(const struct node *transpose)
{
    int permutation[MAX_RANK];
    int rank = transpose ? transpose_permutation(transpose, permutation) : -1;
    for (int axis = 0; axis < rank - 2; axis++)
        if (permutation[axis] != axis + 1)
            return false;
    return rank >= 3;
}

/*
 * To take such a Transpose into a MatMul, the runtime swaps it with a Cast between them. It then
 * gives up if the ranks differ, and crashes on the half-made node. It adds the Cast itself where it
 * has no kernel for the type.
 */
static bool crashes_mat_mul(const struct value *operand, const struct value *other)
{
    const struct node *cast = value_made_by(operand, OP_CAST);
    bool is_narrow = operand->dtype == DTYPE_F16 || operand->dtype == DTYPE_BF16;
    return (cast || is_narrow) && other->rank > 0 && other->rank != operand->rank &&
           moves_batch_inwards(value_made_by(cast ? node_input(cast, 0) : operand, OP_TRANSPOSE));
}

/* An axis of length 1 in front costs nothing. The runtime would remove an idle Reshape. */
static void shield_mat_mul(struct context *context, struct node *node)
{
    struct builder b = builder_at(context, node);
    struct value *operands[] = {node_input(node, 0), node_input(node, 1)};
    bool gains_axis = false;
    for (size_t i = 0; i < 2; i++) {
        const struct value *other = node_input(node, 1 - i);
        if (!crashes_mat_mul(operands[i], other))
            continue;
        gains_axis |= operands[i]->rank > other->rank;
        operands[i] = build_unsqueeze(&b, operands[i], INTS(0));
    }
    if (operands[0] == node_input(node, 0) && operands[1] == node_input(node, 1))
        return;
    struct value *product = BUILD(&b, OP_MAT_MUL, operands[0], operands[1]);
    builder_rewrite(&b, node->outputs[0],
                    gains_axis ? build_squeeze(&b, product, INTS(0)) : product);
}

static bool fits_skip_norm(const struct node *norm)
{
    int64_t axis = node_int(norm, "axis", -1);
    for (size_t i = 1; i <= 2; i++) {
        const struct value *parameter = node_input(norm, i);
        if (node_output(norm, i) ||
            (parameter && (parameter->rank > 1 || value_count(parameter) == 1)))
            return false;
    }
    return axis == -1 || axis == 2;
}

/* The runtime takes an Add of rank 3 into a skip norm, whether or not the norm fits. Not a Sum. */
static void hide_residual(struct context *context, struct node *norm)
{
    struct node *add = value_made_by(node_input(norm, 0), OP_ADD);
    if (!add || fits_skip_norm(norm) || add->graph != norm->graph || context->model->opset < 8 ||
        context->model->redefined[OP_SUM])
        return;
    for (size_t i = 0; i < 2; i++)
        if (node_input(add, i)->rank != 3 && node_input(add, i)->rank != RANK_UNKNOWN)
            return;
    struct builder b = builder_at(context, add);
    builder_rewrite(&b, add->outputs[0], BUILD(&b, OP_SUM, node_input(add, 0), node_input(add, 1)));
}

/* That fusion reads a bias that is not there: on every release if an empty name stands for it. */
static void complete_norm(struct context *context, struct node *norm)
{
    struct value *scale = node_input(norm, 1);
    if (node_input(norm, 2) || !dtype_is_float(scale->dtype) ||
        !(norm->is_new || value_made_by(node_input(norm, 0), OP_ADD)))
        return;
    if (target_allows(context, FORM_NORM_WITHOUT_BIAS)) {
        norm->input_count = 2;
        target_note(context, norm, FORM_NORM_WITHOUT_BIAS);
        return;
    }
    struct builder b = builder_at(context, norm);
    node_set_input(norm, 2, build_zeros_like(&b, scale));
    builder_commit(&b);
    context->rewrites++;
}

/*
 * The runtime turns a target's only computed dim into a -1, which fails beside a 0 that copies an
 * empty axis. That axis's length means the same as the 0, and is a second computed dim.
 */
static void spell_copied_dim(struct context *context, struct node *reshape)
{
    struct value *x = node_input(reshape, 0);
    struct value *target = node_input(reshape, 1);
    const union cell *cells = value_made_by(target, OP_CONCAT) ? value_cells(target) : NULL;
    if (!cells || value_count(target) > MAX_RANK || node_int(reshape, "allowzero", 0))
        return;
    struct shape lengths = {.rank = (int)value_count(target)};
    int computed = 0;
    bool has_gap = false;
    for (int axis = 0; axis < lengths.rank; axis++) {
        int64_t number = 1;
        computed += !dim_constant(cells[axis].integer, &number);
        if (number < 0)
            return;
        bool is_gap = !number && !dim_is_positive(value_dim(x, axis), FOOTING_PROOF);
        lengths.dims[axis] = is_gap ? value_dim(x, axis) : dim_of(0);
        has_gap |= !dim_is(lengths.dims[axis], 0);
    }
    if (computed != 1 || !has_gap)
        return;
    struct sizes sizes;
    sizes_init(&sizes, reshape->graph);
    sizes_offer(&sizes, x);
    if (!sizes_can_build(&sizes, &lengths))
        return;
    struct builder b = builder_at(context, reshape);
    node_set_input(reshape, 1, BUILD(&b, OP_ADD, target, sizes_build(&b, &sizes, &lengths)));
    builder_commit(&b);
    context->rewrites++;
}

void avoid_load_faults(struct context *context, struct node *node, void *data)
{
    (void)data;
    if (node->op == OP_MAT_MUL)
        shield_mat_mul(context, node);
    if (node->op == OP_RESHAPE)
        spell_copied_dim(context, node);
    if (node->op == OP_LAYER_NORM) {
        hide_residual(context, node);
        complete_norm(context, node);
    }
}
