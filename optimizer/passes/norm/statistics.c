/* Serves those who read a layer norm's mean or inverse deviation from the node's further outputs.
 */
#include "optimizer/ir/order.h"
#include "optimizer/passes/norm/norm.h"

enum { MEAN_OUTPUT = 1, INVERSE_OUTPUT = 2 };

/* The Sqrt of variance + epsilon. NULL where a Pow takes the root. */
static struct value *deviation_of(const struct match *m)
{
    for (size_t i = 0; i < m->node_count; i++)
        if (m->nodes[i]->op == OP_SQRT && node_input(m->nodes[i], 0) == match_value(m, "spread"))
            return m->nodes[i]->outputs[0];
    return NULL;
}

/* The deviation's Reciprocal, in the match or not, unless anything else needs the deviation. */
static struct value *inverse_of(const struct match *m)
{
    const struct value *deviation = deviation_of(m);
    struct value *inverse = NULL;
    if (!deviation || deviation->pinned)
        return NULL;
    FOR_EACH_USE (use, deviation) {
        const struct node *node = use->node;
        if (!inverse && node && node->op == OP_RECIPROCAL && node->graph == deviation->graph)
            inverse = node->outputs[0];
        else if (!match_has_node(m, node))
            return NULL;
    }
    return inverse;
}

bool norm_gives(const struct match *m, const struct value *inner)
{
    const struct value *parameters[] = {match_value(m, "gamma"), match_value(m, "beta")};
    const struct value *inverse = inverse_of(m);
    bool gives = inner == match_value(m, "mean") || inner == inverse ||
                 (inverse && inner == deviation_of(m));
    gives = gives && norm_type(m) == DTYPE_F32 && inner->dtype == DTYPE_F32;
    for (size_t i = 0; gives && i < COUNT_OF(parameters); i++)
        gives = !parameters[i] || !value_may_depend_on(parameters[i], inner);
    return gives;
}

void give_statistics(struct builder *b, const struct match *m, struct node *norm)
{
    struct value *mean = match_value(m, "mean");
    struct value *inverse = inverse_of(m);
    if (mean && match_is_needed_elsewhere(m, mean))
        builder_replace(b, mean, stage_output(b, norm, MEAN_OUTPUT));
    if (mean && inverse && match_is_needed_elsewhere(m, inverse))
        builder_replace(b, inverse, stage_output(b, norm, INVERSE_OUTPUT));
}
