/* The part of shape_fold that looks at nodes which move data: idle ones, and their shape inputs. */
#include "optimizer/passes/simplify/folding.h"

static bool slice_is_idle(const struct node *node)
{
    struct slicing slicing = slice_analyze(node);
    for (int i = 0; i < slicing.shape.rank; i++)
        if (slicing.steps[i] != 1)
            return false;
    return true;
}

static bool is_idle(const struct node *node)
{
    bool may_be = op_has(node->op, TRAIT_RESHAPES) || node->op == OP_EXPAND ||
                  node->op == OP_TILE || node->op == OP_SLICE ||
                  (node->op == OP_CONCAT && node->input_count == 1) ||
                  (node->op == OP_SPLIT && node->output_count == 1);
    return may_be && value_same_shape(node_input(node, 0), node->outputs[0]) &&
           (node->op != OP_SLICE || slice_is_idle(node));
}

static struct value *merge_unsqueezes(struct builder *b, const struct node *first,
                                      const struct node *second)
{
    struct int_list inner_list = node_int_list(first, "axes", 1);
    struct int_list outer_list = node_int_list(second, "axes", 1);
    int rank = second->outputs[0]->rank;
    unsigned inner = 0;
    unsigned outer = 0;
    if (rank < 0 || !int_list_axes(&inner_list, first->outputs[0]->rank, &inner) ||
        !int_list_axes(&outer_list, rank, &outer))
        return NULL;
    int64_t axes[MAX_RANK];
    size_t count = 0;
    for (int axis = 0, old = 0; axis < rank; axis++)
        if (outer >> axis & 1 || inner >> old++ & 1)
            axes[count++] = axis;
    return build_unsqueeze(b, node_input(first, 0), axes, count);
}

static struct value *reshape_by_constant(struct builder *b, struct value *x,
                                         const struct value *like)
{
    struct shape from = value_shape(x);
    struct shape to = value_shape(like);
    int64_t target[MAX_RANK];
    if (shape_equal(&from, &to))
        return x;
    if (!reshape_target(&from, &to, target))
        return NULL;
    return BUILD(b, OP_RESHAPE, x, build_ints(b, target, (size_t)to.rank));
}

/* Two nodes that only change dims are one, or none. */
static struct value *merge_reshapes(struct builder *b, const struct node *node)
{
    struct value *input = node_input(node, 0);
    const struct node *first = input->producer;
    if (!first || !op_has(first->op, TRAIT_RESHAPES) || first->graph != node->graph)
        return NULL;
    if (value_same_shape(node_input(first, 0), node->outputs[0]))
        return node_input(first, 0);
    if (value_only_reader(input) != node)
        return NULL;
    if (first->op == OP_UNSQUEEZE && node->op == OP_UNSQUEEZE)
        return merge_unsqueezes(b, first, node);
    return reshape_by_constant(b, node_input(first, 0), node->outputs[0]);
}

/* Expand leaves an axis alone where its shape input has 1. */
static struct value *expand_by_constant(struct builder *b, const struct node *node)
{
    struct value *x = node_input(node, 0);
    struct shape to = value_shape(node->outputs[0]);
    int64_t target[MAX_RANK];
    for (int i = 0; i < to.rank; i++)
        if (dim_equal(to.dims[i], value_dim(x, i - to.rank)))
            to.dims[i] = dim_of(1);
    if (!shape_constants(&to, target))
        return NULL;
    return BUILD(b, OP_EXPAND, x, build_ints(b, target, (size_t)to.rank));
}

/* Code that handles a tensor as a part and a rest leaves an empty rest where the part is all. */
static struct value *without_empty_part(const struct node *node)
{
    int64_t axis = node_int(node, "axis", 0);
    if (node->input_count != 2)
        return NULL;
    for (size_t i = 0; i < 2; i++)
        if (dim_is(value_dim(node_input(node, i), axis), 0) &&
            value_same_shape(node_input(node, 1 - i), node->outputs[0]))
            return node_input(node, 1 - i);
    return NULL;
}

static struct value *simpler(struct builder *b, const struct node *node)
{
    if (is_idle(node))
        return node_input(node, 0);
    if (node->op == OP_CONCAT)
        return without_empty_part(node);
    struct value *merged = op_has(node->op, TRAIT_RESHAPES) ? merge_reshapes(b, node) : NULL;
    if (merged || (node->op != OP_RESHAPE && node->op != OP_EXPAND) ||
        value_is_evaluated(node_input(node, 1)))
        return merged;
    if (node->op == OP_EXPAND)
        return expand_by_constant(b, node);
    return reshape_by_constant(b, node_input(node, 0), node->outputs[0]);
}

bool fold_layout(struct context *context, struct node *node)
{
    struct builder b = builder_at(context, node);
    struct value *result = node->op == OP_UNKNOWN ? NULL : simpler(&b, node);
    if (result)
        builder_rewrite(&b, node->outputs[0], result);
    return result != NULL;
}
