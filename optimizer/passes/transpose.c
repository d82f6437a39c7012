/* Two Transposes become one, or none. A Cast between them does not care about the order. */
#include "optimizer/passes/catalogue.h"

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

const struct rule transpose_rules[] = {
    {"Transpose(first=*Transpose(x))", .guard = guard, .rewrite = rewrite},
    {"Transpose(cast=Cast(first=*Transpose(x)))", .guard = guard, .rewrite = rewrite},
    {0},
};
