/* Reads backwards from the Softmax, and reduces the scores to scale * QK' and masking steps. */
#include <math.h>

#include "optimizer/passes/attention/attention.h"
#include "optimizer/passes/qordered/quantized.h"

/* An Add may have the scores on either side, so the search branches. */
#define MAX_SEARCH_STEPS 200

struct score_reader {
    struct attention *a;
    struct reason *why;
    int steps_left;
    const struct node *widening; /* The last node that may broadcast the scores. */
    bool reshapes;
};

static bool read_value(struct score_reader *r, struct value *value, double factor);

static bool is_in_the_way(struct score_reader *r, const struct node *node)
{
    return decline(r->why, WHY_UNEXPECTED_OP,
                   "%s (%s) is between the product of queries and keys and the Softmax",
                   node_label(node), node->type);
}

static bool may_broadcast(struct score_reader *r, const struct node *node)
{
    return decline(r->why, WHY_SHAPE, "%s may broadcast the scores to a larger shape",
                   node_label(node));
}

/* A length that varies may be 1 where the mask's is not, but a fixed one is meant as it is. */
static bool keeps_length(const struct value *from, const struct value *to, int axis)
{
    return dim_equal(value_dim(from, axis), value_dim(to, axis)) || value_dim(from, axis).terms;
}

/* Goes on from one input of a node that must not add queries or keys. */
static bool read_input(struct score_reader *r, const struct node *node, size_t index, double factor)
{
    if (!read_value(r, node_input(node, index), factor))
        return false;
    const struct value *from = node_input(node, index);
    const struct value *to = node->outputs[0];
    if (value_same_shape(from, to))
        return true;
    r->widening = node;
    return (from->rank == to->rank && keeps_length(from, to, -1) && keeps_length(from, to, -2)) ||
           may_broadcast(r, node);
}

static bool add_step(struct score_reader *r, const struct node *node, struct mask_step step)
{
    if (r->a->step_count == MAX_MASK_STEPS)
        return is_in_the_way(r, node);
    if (step.kind != STEP_ADD && !(step.number <= HIDING_SCORE))
        return decline(r->why, WHY_CONSTANT,
                       "%s sets scores to %g, which is too high to hide a key", node_label(node),
                       step.number);
    step.frame = node->outputs[0];
    step.dtype = step.frame->dtype;
    r->a->steps[r->a->step_count++] = step;
    return true;
}

/* The number in every element of a value, however it is spread out. */
static bool uniform_number(const struct value *value, double *number)
{
    for (int depth = 0; depth < 4 && !value_scalar(value, number); depth++) {
        const struct node *node = value->producer;
        union cell fill;
        if (node && node->op == OP_CONSTANT_OF_SHAPE && dtype_is_float(value->dtype) &&
            constant_of_shape_fill(node, &fill)) {
            *number = fill.real;
            return true;
        }
        if (!node || !op_has(node->op, TRAIT_VIEW))
            return false;
        value = node_input(node, 0);
    }
    return value_scalar(value, number);
}

/* Whether `shift` is each row's maximum, which Softmax does not notice being subtracted. */
static bool is_row_maximum(const struct value *shift, const struct value *scores)
{
    const struct node *node = value_made_by(shift, OP_REDUCE_MAX);
    unsigned axes = 0;
    return node && node_input(node, 0) == scores && scores->rank > 0 &&
           shift->rank == scores->rank && reduce_axes(node, &axes) &&
           axes == 1U << (scores->rank - 1);
}

bool attention_add_inner(struct attention *a, struct value *value)
{
    if (a->inner_count == MAX_INNER_VALUES)
        return false;
    a->inner[a->inner_count++] = value;
    return true;
}

bool attention_sees_through(const struct attention *a, const struct node *node)
{
    if (node->op == OP_DEQUANTIZE)
        return a->is_int8 && value_made_by(node_input(node, 0), OP_QUANTIZE);
    if (!a->is_int8 || node->op != OP_QUANTIZE)
        return false;
    FOR_EACH_USE (use, node->outputs[0])
        if (use->node && use->node->op == OP_DEQUANTIZE)
            return true;
    return false;
}

static bool read_rounding(struct score_reader *r, const struct node *dequantize, double factor)
{
    struct attention *a = r->a;
    struct value *stored = node_input(dequantize, 0);
    if (!attention_sees_through(a, dequantize) || !attention_add_inner(a, stored))
        return is_in_the_way(r, dequantize);
    if (!read_input(r, stored->producer, 0, factor))
        return false;
    if (a->rounding_count == MAX_SCORE_ROUNDINGS)
        return is_in_the_way(r, dequantize);
    a->roundings[a->rounding_count++] =
        (struct score_rounding){dequantize, factor, a->step_count > 0};
    return true;
}

/* Reads a node with the scores at input `index`, and its other input at `other`. */
static bool read_binary(struct score_reader *r, const struct node *node, size_t index, size_t other,
                        double factor)
{
    struct value *operand = node_input(node, other);
    double number = 0;
    if (node->op == OP_SUB && is_row_maximum(operand, node_input(node, index)))
        return attention_add_inner(r->a, operand) && read_input(r, node, index, factor);
    if (node->op == OP_ADD || node->op == OP_SUB)
        return read_input(r, node, index, factor) &&
               add_step(r, node,
                        (struct mask_step){STEP_ADD,
                                           .number = node->op == OP_SUB ? -factor : factor,
                                           .operand = operand});
    if (!uniform_number(operand, &number) &&
        !(r->a->is_int8 && read_dequantized_scalar(operand, &number)))
        return is_in_the_way(r, node);
    if (node->op == OP_MUL || node->op == OP_DIV)
        return number > 0 ? read_input(r, node, index,
                                       node->op == OP_MUL ? factor * number : factor / number)
                          : is_in_the_way(r, node);
    struct mask_step step = {STEP_FLOOR, .number = number * factor};
    if (node->op == OP_WHERE)
        step = (struct mask_step){STEP_FILL, other == 1, number * factor,
                                  .operand = node_input(node, 0)};
    return read_input(r, node, index, factor) && add_step(r, node, step);
}

/* The scores are on the side that leads to a contraction; if both do, the first that works. */
static bool read_either(struct score_reader *r, const struct node *node, size_t first,
                        double factor)
{
    struct attention *a = r->a;
    size_t inner_count = a->inner_count;
    bool leads_there = follows_contraction(node_input(node, first));
    if (leads_there && read_binary(r, node, first, first + 1, factor))
        return true;
    if (leads_there && !follows_contraction(node_input(node, first + 1)))
        return false;
    struct reason first_reason = *r->why;
    a->inner_count = inner_count;
    a->step_count = a->rounding_count = 0;
    if (read_binary(r, node, first + 1, first, factor))
        return true;
    if (leads_there)
        *r->why = first_reason;
    return false;
}

static bool read_reshape(struct score_reader *r, const struct node *node, double factor)
{
    if (!read_value(r, node_input(node, 0), factor))
        return false;
    r->reshapes = true;
    if (!dim_equal(value_dim(node_input(node, 0), -1), value_dim(node->outputs[0], -1)))
        return decline(r->why, WHY_LAYOUT, "%s is not known to keep each row of scores whole",
                       node_label(node));
    return true;
}

static bool read_value(struct score_reader *r, struct value *value, double factor)
{
    struct node *node = value->producer;
    if (!node || node->graph != r->a->softmax->graph || --r->steps_left < 0 ||
        !attention_add_inner(r->a, value))
        return decline(r->why, WHY_UNEXPECTED_OP,
                       "the scores come from %s, out of reach of the Softmax", value_label(value));
    if (is_contraction(node)) {
        r->widening = NULL;
        r->reshapes = false;
        r->a->scoring = node;
        r->a->scale = factor;
        return true;
    }
    if (op_has(node->op, TRAIT_RESHAPES))
        return read_reshape(r, node, factor);
    switch (node->op) {
    case OP_IDENTITY:
    case OP_CAST:
        return dtype_is_float(node_input(node, 0)->dtype) ? read_input(r, node, 0, factor)
                                                          : is_in_the_way(r, node);
    case OP_DEQUANTIZE:
        return read_rounding(r, node, factor);
    case OP_MAX:
        return node->input_count == 2 ? read_either(r, node, 0, factor) : is_in_the_way(r, node);
    case OP_ADD:
    case OP_MUL:
        return read_either(r, node, 0, factor);
    case OP_WHERE:
        return read_either(r, node, 1, factor);
    case OP_CLIP:
        return node_input(node, 1) && !node_input(node, 2) ? read_binary(r, node, 0, 1, factor)
                                                           : is_in_the_way(r, node);
    case OP_SUB:
    case OP_DIV:
        return read_binary(r, node, 0, 1, factor);
    default:
        return is_in_the_way(r, node);
    }
}

/* Between two Reshapes, an axis that a mask widens is no axis of the queries or the keys. */
static bool settle_widening(struct score_reader *r)
{
    const struct attention *a = r->a;
    for (size_t i = a->inner_count - 1; i--;) {
        const struct value *from = a->inner[i + 1];
        const struct value *to = a->inner[i];
        /* Neither a row's maximum nor a Reshape's result is a step's result. */
        from = value_made_by(from, OP_REDUCE_MAX) ? to : from;
        if (op_has(to->producer->op, TRAIT_RESHAPES) || to->producer->op == OP_REDUCE_MAX)
            continue;
        for (int axis = 0; axis < to->rank; axis++)
            if (!attention_settle(a, value_dim(to, axis), value_dim(from, axis)))
                return may_broadcast(r, to->producer);
    }
    r->widening = NULL;
    return true;
}

/* Whether the product is sure to be made once where a fused node would make it for each row. */
static bool serves_all_rows(const struct attention *a, const struct value *scores)
{
    return dim_is(value_dim(a->scoring->outputs[0], 0), 1) && !dim_is(value_dim(scores, 0), 1);
}

bool read_scores(struct attention *a, struct reason *why)
{
    const struct node *softmax = a->softmax;
    struct value *scores = node_input(softmax, 0);
    struct score_reader reader = {a, why, .steps_left = MAX_SEARCH_STEPS};
    if (scores->rank < 2)
        return decline(why, WHY_SHAPE, "the rank of the scores is not known to be 2 or more");
    int64_t axis = node_int(softmax, "axis", softmax->graph->model->opset < 13 ? 1 : -1);
    if (axis_within(axis, scores->rank) != scores->rank - 1)
        return decline(why, WHY_LAYOUT, "the Softmax is not over the last axis alone");
    if (!read_value(&reader, scores, 1) ||
        (reader.widening && reader.reshapes && !settle_widening(&reader)))
        return false;
    if (reader.widening && serves_all_rows(a, scores))
        return may_broadcast(&reader, reader.widening);
    /* The dims of different inputs may broadcast. Then all is done at the full size. */
    a->scores = reader.widening ? scores : a->scoring->outputs[0];
    for (size_t i = 0; reader.widening && i < a->step_count; i++)
        a->steps[i].frame = scores;
    return true;
}
