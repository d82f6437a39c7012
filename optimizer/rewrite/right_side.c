#include "optimizer/rewrite/right_side.h"

#include <math.h>
#include <string.h>

#include "optimizer/ir/edit.h"
#include "optimizer/rewrite/operands.h"

/* Where the model can have none of them, the last that the target knows explains the decline. */
static enum op choose_op(const struct pattern *node, const struct context *context)
{
    enum op known = node->ops[0];
    for (size_t i = 0; i < MAX_ALTERNATIVES && node->ops[i]; i++) {
        if (target_has(context, node->ops[i]))
            return node->ops[i];
        if (op_rows[node->ops[i]].written[context->options->target])
            known = node->ops[i];
    }
    return known;
}

bool right_side_runs(const struct pattern *right, const struct match *m, struct reason *why)
{
    bool runs = right->kind != PATTERN_OP ||
                target_runs(m->context, choose_op(right, m->context), match_dtype(m), why);
    for (size_t i = 0; runs && i < right->child_count; i++)
        runs = right_side_runs(right->children[i], m, why);
    return runs;
}

static bool attributes_fit(const struct pattern *right, const struct match *m, struct reason *why)
{
    for (size_t i = 0; i < right->attribute_count; i++) {
        double number = m->scalars[right->attributes[i].scalar];
        if (!isfinite(dtype_round(DTYPE_F32, number)))
            return decline(why, WHY_CONSTANT, "%s is %g, which is no finite float32",
                           right->attributes[i].name, number);
    }
    bool fit = true;
    for (size_t i = 0; fit && i < right->child_count; i++)
        fit = attributes_fit(right->children[i], m, why);
    return fit;
}

bool right_side_fits(const struct pattern *right, const struct match *m, struct reason *why)
{
    const struct pattern *first = right;
    while (first->child_count)
        first = first->children[0];
    return attributes_fit(right, m, why) && match_keeps_rank(m, m->values[first->name], why);
}

struct value *right_side_build(struct builder *b, const struct pattern *right,
                               const struct match *m, size_t spelled)
{
    if (right->kind == PATTERN_VALUE)
        return m->values[right->name];
    struct value *inputs[MAX_CHILDREN] = {0};
    for (size_t i = 0; i < right->child_count; i++)
        inputs[i] = right_side_build(b, right->children[i], m, spelled);
    if (right->kind == PATTERN_VECTOR)
        return build_last_axes(b, inputs[0], 1);
    struct node *node = stage_node(b, choose_op(right, m->context), inputs, right->child_count);
    for (size_t i = spelled; right->takes_rest && i < m->root->input_count; i++)
        if (node_input(m->root, i))
            node_set_input(node, right->child_count + i - spelled, node_input(m->root, i));
    for (size_t i = 0; i < right->attribute_count; i++) {
        /* The parsed rule does not last as long as the node. */
        const char *name = right->attributes[i].name;
        stage_float(node, arena_text(b->graph->model->arena, name, strlen(name)),
                    (float)m->scalars[right->attributes[i].scalar]);
    }
    return stage_finish(node);
}
