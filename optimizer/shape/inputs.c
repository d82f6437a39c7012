/*
 * A symbol for each dynamic axis of the model's inputs. Its name says nothing about its size:
 * exporters give one name to axes that differ, and any axis may be empty. By habit only a cache
 * is: an input that the model appends something to, or whose axis is called a past or a cache.
 */
#include <string.h>

#include "optimizer/shape/families.h"

#define SEARCH_STEPS 256

/* Where the data in an input of the node goes on to, by index. NULL after the last. */
static const struct value *moved_to(const struct node *node, size_t slot, size_t index)
{
    const struct graph *body = node->op == OP_LOOP ? node_graph(node, "body") : NULL;
    if (body)
        return !index && slot >= 2 && slot < body->inputs.count ? body->inputs.items[slot].value
                                                                : NULL;
    return !slot && op_has(node->op, TRAIT_CARRIES_CACHE) ? node_output(node, index) : NULL;
}

/* The use at which a node appends to the value. When the search grows too long, any will do. */
static const struct use *find_appending(const struct value *value, int *steps)
{
    FOR_EACH_USE (use, value) {
        const struct node *node = use->node;
        if (!node || node->op == OP_SHAPE)
            continue;
        size_t slot = (size_t)(use - node->inputs);
        bool takes_past =
            node->op == OP_MS_GROUP_QUERY_ATTENTION
                ? slot == 3 || slot == 4
                : op_has(node->op, TRAIT_ATTENDS) && slot >= 4 && value->dtype != DTYPE_I32;
        if (node->op == OP_CONCAT || takes_past)
            return use;
        for (size_t i = 0; moved_to(node, slot, i); i++) {
            if (--*steps < 0)
                return use;
            const struct use *found = find_appending(moved_to(node, slot, i), steps);
            if (found)
                return found;
        }
    }
    return NULL;
}

/* Whether the node's result goes into a product with something other than a weight. */
static bool is_attended(const struct node *node, int *steps)
{
    if (op_has(node->op, TRAIT_PRODUCT | TRAIT_ATTENDS))
        return !value_tensor(node_input(node, 1));
    bool passes_on = op_has(node->op, TRAIT_CARRIES_CACHE) || node->op == OP_CONCAT ||
                     node->op == OP_MUL || node->op == OP_DIV || node->op == OP_TILE ||
                     node->op == OP_PAD;
    if (!passes_on || --*steps < 0 || !node_output(node, 0))
        return false;
    FOR_EACH_USE (use, node_output(node, 0))
        if (use->node && is_attended(use->node, steps))
            return true;
    return false;
}

/* Bit i is set if axis i may be empty. The first axis is the batch, unless it is appended to. */
static unsigned emptiable_axes(const struct declaration *input, const struct use *use)
{
    if (!use)
        return 0;
    const struct node *appender = use->node;
    int axis =
        appender->op == OP_CONCAT ? axis_within(node_int(appender, "axis", 0), input->rank) : 2;
    if (appender->op == OP_CONCAT && use->value == input->value && axis >= 0)
        return 1U << axis;
    return axis > 0 ? ~1U : ~0U;
}

/* Exporters call a mask's length "past_sequence_length + 1", and that is never 0. */
static bool names_a_past(const char *name)
{
    return name && (strcasestr(name, "past") || strcasestr(name, "cache")) && !strchr(name, '+');
}

static bool has_shape(const struct declaration *input)
{
    return input->rank >= 0 && input->rank <= MAX_RANK && !value_tensor(input->value);
}

static void declare(struct model *model, const struct declaration *input)
{
    struct shape shape = shape_of_rank(input->rank);
    int steps = SEARCH_STEPS;
    const struct use *use = find_appending(input->value, &steps);
    unsigned emptiable = emptiable_axes(input, use);
    enum axis_role cache = use && is_attended(use->node, &steps) ? AXIS_KEY_CACHE : AXIS_CACHE;
    for (int axis = 0; axis < shape.rank; axis++) {
        const struct declared_dim *dim = &input->dims[axis];
        bool is_cache = emptiable >> axis & 1 || names_a_past(dim->symbol);
        shape.dims[axis] =
            dim->size < 0 ? dim_of_axis(model->dims, dim->symbol, is_cache ? cache : AXIS_PLAIN)
                          : dim_of(dim->size);
    }
    value_refine(input->value, input->dtype, shape);
}

void model_declare_inputs(struct model *model)
{
    const struct graph *graph = model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (has_shape(&graph->inputs.items[i]))
            declare(model, &graph->inputs.items[i]);
}
