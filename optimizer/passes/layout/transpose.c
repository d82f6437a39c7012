/*
 * Two Transposes become one, or none. Operators that do not care about the order of axes change
 * theirs where that leaves fewer Transposes. No rule adds to their number.
 */
#include "optimizer/passes/layout/along_axes.h"
#include "optimizer/passes/layout/region.h"
#include "optimizer/rewrite/pass.h"

/* Returns the rank, which is 0 for two reversals at an unknown rank, or -1. */
static int compose(const struct match *m, int64_t *composed)
{
    const struct node *first = match_node(m, "first");
    int inner[MAX_RANK] = {0};
    int outer[MAX_RANK] = {0};
    if (!first->attrs && !m->root->attrs)
        return 0;
    int rank = transpose_permutation(m->root, outer);
    int inner_rank = transpose_permutation(first, inner);
    for (int i = 0; i < rank; i++)
        composed[i] = first->attrs ? inner[outer[i]] : rank - 1 - outer[i];
    return rank == inner_rank || !first->attrs ? rank : -1;
}

static bool guard(const struct match *m, struct reason *why)
{
    int64_t composed[MAX_RANK];
    return compose(m, composed) >= 0 ||
           decline(why, WHY_SHAPE, "the two permutations are not valid for one rank of at most %d",
                   MAX_RANK);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    int64_t composed[MAX_RANK] = {0};
    int rank = compose(m, composed);
    struct value *x = match_value(m, "x");
    const struct node *cast = match_node(m, "cast");
    if (cast) {
        struct node *node = STAGE(b, OP_CAST, x);
        stage_attrs_of(node, cast);
        x = stage_finish(node);
    }
    return build_transpose(b, x, composed, (size_t)rank);
}

/* The region ends in the root, or else the root is in it and reads the Transpose `first`. */
static struct value *region_seed(const struct match *m, struct permutation *order)
{
    const struct node *first = match_node(m, "first");
    *order = first ? permutation_inverse(permutation_of(first)) : permutation_of(m->root);
    return first ? m->root->outputs[0] : node_input(m->root, 0);
}

static bool move_guard(const struct match *m, struct reason *why)
{
    (void)why;
    struct permutation order;
    struct value *seed = region_seed(m, &order);
    return seed->graph == m->root->graph && region_gains(m->context, seed, order);
}

static struct value *move_rewrite(struct builder *b, const struct match *m)
{
    struct permutation order;
    struct value *seed = region_seed(m, &order);
    region_permute(b->context, seed, order);
    return NULL;
}

static bool shape_guard(const struct match *m, struct reason *why)
{
    (void)why;
    return only_shape_is_read(m->root->outputs[0]);
}

static struct value *shape_rewrite(struct builder *b, const struct match *m)
{
    bypass_for_shapes(b->context, m->root->outputs[0]);
    return NULL;
}

static bool reduction_guard(const struct match *m, struct reason *why)
{
    (void)why;
    int64_t axes[MAX_RANK];
    return dropped_axes(m->root, permutation_of(match_node(m, "first")), axes) > 0;
}

static struct value *reduction_rewrite(struct builder *b, const struct match *m)
{
    int64_t axes[MAX_RANK];
    int count = dropped_axes(m->root, permutation_of(match_node(m, "first")), axes);
    return build_reduce(b, m->root->op, match_value(m, "x"), axes, (size_t)count, false);
}

static const struct rule rules[] = {
    {"Transpose(first=*Transpose(x))", .guard = guard, .rewrite = rewrite},
    {"Transpose(cast=Cast(first=*Transpose(x)))", .guard = guard, .rewrite = rewrite},
    {"Transpose(x)", .guard = move_guard, .rewrite = move_rewrite},
    {"Add|Sub|Mul|Concat(first=*Transpose(x))", .guard = move_guard, .rewrite = move_rewrite},
    {"ReduceMean|ReduceSum|ReduceMax|ReduceMin(first=*Transpose(x))", .guard = reduction_guard,
     .rewrite = reduction_rewrite},
    {"Transpose(x)", .guard = shape_guard, .rewrite = shape_rewrite},
    {0},
};

const struct pass transpose_pass = {
    .info.name = "transpose",
    .info.summary =
        "Merges or cancels Transposes, also across operators that work in any order of axes.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_LAYOUT,
    .rules = rules,
};
