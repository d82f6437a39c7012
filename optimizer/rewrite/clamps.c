#include "optimizer/rewrite/clamps.h"

#include <math.h>

#define MAX_CLAMPS 8

bool op_clamps(enum op op)
{
    return op == OP_CLIP || op == OP_MAX || op == OP_MIN || op == OP_RELU;
}

/* As Clip computes it: where the bounds cross, the upper one wins. */
static double clamped(double x, struct bounds bounds)
{
    return fmin(fmax(x, bounds.low), bounds.high);
}

static bool take_bound(struct term_reader *reader, const struct value *value, double *bound)
{
    return value_scalar(value, bound) && !isnan(*bound) && terms_take_scalar(reader, value, bound);
}

/* A bound that is left out is the type's largest number, and so changes an infinity. */
static struct value *read_clip(struct term_reader *reader, const struct node *node,
                               struct bounds *own)
{
    enum dtype dtype = node->outputs[0]->dtype;
    float largest = (float)dtype_largest(dtype == DTYPE_F64 ? DTYPE_F32 : dtype);
    *own = (struct bounds){node_float(node, "min", -largest), node_float(node, "max", largest)};
    bool is_read = (!node_input(node, 1) || take_bound(reader, node_input(node, 1), &own->low)) &&
                   (!node_input(node, 2) || take_bound(reader, node_input(node, 2), &own->high));
    return is_read && !isnan(own->low) && !isnan(own->high) ? node_input(node, 0) : NULL;
}

static struct value *read_node(struct term_reader *reader, const struct node *node,
                               struct bounds *own)
{
    if (node->op == OP_CLIP)
        return read_clip(reader, node, own);
    struct value *found = NULL;
    *own = (struct bounds){node->op == OP_RELU ? 0 : -INFINITY, INFINITY};
    for (size_t i = 0; i < node->input_count; i++) {
        double bound = 0;
        if (node->op == OP_RELU || !take_bound(reader, node_input(node, i), &bound)) {
            if (found)
                return NULL;
            found = node_input(node, i);
        } else if (node->op == OP_MAX) {
            own->low = fmax(own->low, bound);
        } else {
            own->high = fmin(own->high, bound);
        }
    }
    return found;
}

struct value *clamps_read(struct term_reader *reader, struct value *value, struct bounds *bounds)
{
    int count = 0;
    *bounds = (struct bounds){-INFINITY, INFINITY};
    for (; count < MAX_CLAMPS; count++) {
        struct node *node = value->producer;
        if (!node || !op_clamps(node->op) || !dtype_is_float(value->dtype) ||
            (count && (!value_only_reader(value) || value->pinned)))
            break;
        struct bounds own;
        struct value *input = read_node(reader, node, &own);
        if (!input || !terms_add_node(reader, node))
            break;
        *bounds =
            (struct bounds){clamped(fmin(own.low, own.high), *bounds), clamped(own.high, *bounds)};
        value = input;
    }
    return count ? value : NULL;
}
