/* Reads backwards from the Softmax, and reduces the scores to scale * QK' and masking steps. */
#include <float.h>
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
    struct frame laid_out;       /* Has a value if a node has changed the layout: its result. */
    bool is_masked_earlier;      /* Than that. */
    bool is_shifted;  /* By each row's maximum, which only the Softmax is sure not to notice. */
    struct frame at;  /* Of the value that is being read. */
    struct frame top; /* The last scores that have no sink. */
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
static bool keeps_length(const struct frame *from, const struct frame *to, int axis)
{
    return dim_equal(frame_dim(from, axis), frame_dim(to, axis)) || frame_dim(from, axis).terms;
}

static bool read_at(struct score_reader *r, struct value *value, struct frame at, double factor)
{
    struct frame outer = r->at;
    r->at = at;
    bool is_read = read_value(r, value, factor);
    r->a->is_turned |= is_read && !frame_is_plain(&at);
    r->at = outer;
    return is_read;
}

/* Goes on from one input of a node that must not add queries or keys. */
static bool read_input(struct score_reader *r, const struct node *node, size_t index, double factor)
{
    struct frame from = frame_moved_to(r->at, node_input(node, index));
    if (!read_at(r, node_input(node, index), from, factor))
        return false;
    if (value_same_shape(from.value, r->at.value))
        return true;
    r->widening = node;
    return (frame_rank(&from) == frame_rank(&r->at) && keeps_length(&from, &r->at, -1) &&
            keeps_length(&from, &r->at, -2)) ||
           may_broadcast(r, node);
}

static bool add_step(struct score_reader *r, const struct node *node, struct mask_step step)
{
    if (r->a->step_count == MAX_MASK_STEPS || r->a->sink.operand)
        return is_in_the_way(r, node);
    if (step.kind != STEP_ADD && step.kind != STEP_PRODUCT && !(step.number <= HIDING_SCORE))
        return decline(r->why, WHY_CONSTANT,
                       "%s sets scores to %g, which is too high to hide a key", node_label(node),
                       step.number);
    step.frame = r->at;
    step.lowest_hides = r->a->was_fused;
    step.dtype = node->outputs[0]->dtype;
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

bool is_maximum_over(const struct value *maximum, const struct value *x, int axis)
{
    const struct node *node = value_made_by(maximum, OP_REDUCE_MAX);
    unsigned axes = 0;
    return node && node_input(node, 0) == x && x->rank > 0 && maximum->rank == x->rank &&
           reduce_axes(node, &axes) && axes == 1U << axis;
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

/* Softmax does not notice that each row's maximum is subtracted. */
static bool read_shift(struct score_reader *r, const struct node *node, double factor)
{
    if (!attention_add_inner(r->a, node_input(node, 1)) || !read_input(r, node, 0, factor))
        return false;
    r->is_shifted = true;
    return true;
}

static bool read_sum(struct score_reader *r, const struct node *node, size_t index,
                     struct value *operand, double factor)
{
    struct mask_step step = {STEP_ADD, .number = node->op == OP_SUB ? -factor : factor,
                             .operand = operand};
    bool is_idle = value_count(operand) == 1 && factor <= 1 && holds_only(operand, 0);
    return read_input(r, node, index, factor) && (is_idle || add_step(r, node, step));
}

/* Reads a node with the scores at input `index`, and its other input at `other`. */
static bool read_binary(struct score_reader *r, const struct node *node, size_t index, size_t other,
                        double factor)
{
    struct value *operand = node_input(node, other);
    double number = 0;
    if (node->op == OP_SUB &&
        is_maximum_over(operand, node_input(node, index), frame_key_axis(&r->at)))
        return read_shift(r, node, factor);
    if (node->op == OP_ADD || node->op == OP_SUB)
        return read_sum(r, node, index, operand, factor);
    if (!uniform_number(operand, &number) &&
        !(r->a->is_int8 && read_dequantized_scalar(operand, &number)))
        return node->op == OP_MUL && !r->a->is_int8
                   ? read_input(r, node, index, factor) &&
                         add_step(r, node, (struct mask_step){STEP_PRODUCT, .operand = operand})
                   : is_in_the_way(r, node);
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
    if (read_binary(r, node, first + 1, first, factor))
        return true;
    if (leads_there)
        *r->why = first_reason;
    return false;
}

static bool read_layout(struct score_reader *r, const struct node *node, double factor)
{
    struct frame from = r->at;
    bool keeps_rows = frame_cross(&from, node);
    struct value *input = node_input(node, 0);
    if (!read_at(r, input, keeps_rows ? from : frame_with_keys_at(input, input->rank - 1), factor))
        return false;
    r->laid_out = r->at;
    r->is_masked_earlier = r->widening || r->a->step_count;
    if (r->a->sink.operand)
        return is_in_the_way(r, node);
    return keeps_rows ||
           decline(r->why, WHY_LAYOUT, "%s is not known to keep each row of scores whole",
                   node_label(node));
}

static bool is_bare(const struct score_reader *r)
{
    return !r->a->step_count && !r->a->sink.operand && !r->is_shifted;
}

/* The factors after the Tanh are the cap. With those before it, they are the scale. */
static bool read_cap(struct score_reader *r, const struct node *node, double factor)
{
    if (!read_input(r, node, 0, factor))
        return false;
    if (!is_bare(r) || r->a->cap != 0 || r->a->is_int8 || !(factor >= FLT_MIN && factor <= FLT_MAX))
        return is_in_the_way(r, node);
    r->a->cap = factor;
    r->a->unmasked = NULL;
    return true;
}

static bool read_sink(struct score_reader *r, const struct node *node, double factor)
{
    struct attention *a = r->a;
    int axis = frame_key_axis(&r->at);
    size_t index = !follows_contraction(node_input(node, 0));
    if (a->is_int8 || node->input_count != 2 ||
        axis_within(node_int(node, "axis", 0), frame_rank(&r->at)) != axis ||
        !dim_is(value_dim(node_input(node, !index), axis), 1))
        return is_in_the_way(r, node);
    struct frame scores = frame_moved_to(r->at, node_input(node, index));
    if (!read_at(r, node_input(node, index), scores, factor))
        return false;
    if (a->sink.operand || r->is_shifted)
        return is_in_the_way(r, node);
    /* Concat joins no parts whose other dims differ, unless one is empty. */
    for (int other = 0; other < scores.value->rank; other++)
        for (int i = 0; i < 2 && other != axis; i++)
            dims_suppose(node->graph->model->dims, value_dim(scores.value, other),
                         value_dim(i ? node_input(node, !index) : node->outputs[0], other));
    a->sink = (struct mask_step){
        STEP_ADD, false, factor, node_input(node, !index), scores, .dtype = scores.value->dtype};
    a->sink_comes_first = index;
    r->top = scores;
    return true;
}

/* All else is found on the way back from here, so this also forgets what a wrong branch found. */
static void start_at_scoring(struct score_reader *r, struct node *node, double factor)
{
    struct attention *a = r->a;
    r->widening = NULL;
    r->laid_out.value = NULL;
    r->is_shifted = a->is_turned = false;
    a->step_count = a->rounding_count = 0;
    a->sink.operand = a->unmasked = NULL;
    a->cap = 0;
    a->scoring = node;
    a->product = a->scores = r->at;
    a->scale = factor;
}

static bool read_node(struct score_reader *r, struct node *node, double factor)
{
    if (is_contraction(node)) {
        start_at_scoring(r, node, factor);
        return true;
    }
    if (op_has(node->op, TRAIT_RESHAPES) || node->op == OP_TRANSPOSE)
        return read_layout(r, node, factor);
    switch (node->op) {
    case OP_IDENTITY:
    case OP_CAST:
        return dtype_is_float(node_input(node, 0)->dtype) ? read_input(r, node, 0, factor)
                                                          : is_in_the_way(r, node);
    case OP_TANH:
        return read_cap(r, node, factor);
    case OP_CONCAT:
        return read_sink(r, node, factor);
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

static bool read_value(struct score_reader *r, struct value *value, double factor)
{
    struct node *node = value->producer;
    if (!node || node->graph != r->a->softmax->graph || --r->steps_left < 0 ||
        !attention_add_inner(r->a, value))
        return decline(r->why, WHY_UNEXPECTED_OP,
                       "the scores come from %s, out of reach of the Softmax", value_label(value));
    if (!read_node(r, node, factor))
        return false;
    if (!r->a->unmasked && factor == 1 && is_bare(r))
        r->a->unmasked = value;
    return true;
}

/* Between two Reshapes, an axis that a mask widens is no axis of the queries or the keys. */
static bool settle_widening(struct score_reader *r)
{
    const struct attention *a = r->a;
    for (size_t i = a->inner_count - 1; i--;) {
        const struct value *from = a->inner[i + 1];
        const struct value *to = a->inner[i];
        /* A row's maximum is no step's result. */
        from = value_made_by(from, OP_REDUCE_MAX) ? to : from;
        if (!op_has(to->producer->op, TRAIT_POINTWISE))
            continue;
        for (int axis = 0; axis < to->rank; axis++)
            if (!attention_settle(a, value_dim(to, axis), value_dim(from, axis)))
                return may_broadcast(r, to->producer);
    }
    r->widening = NULL;
    return true;
}

/* Queries and keys can be laid out like the scores, and then widened, if both lengths stay. */
static bool widens_after_layout(struct score_reader *r)
{
    struct attention *a = r->a;
    if (r->is_masked_earlier || frame_rank(&r->laid_out) < 2 ||
        !dim_equal(frame_dim(&r->laid_out, -2), frame_dim(&a->product, -2)))
        return false;
    a->narrow = r->laid_out;
    *r->why = (struct reason){0};
    return true;
}

/* Whether the product is sure to be made once where a fused node would make it for each row. */
static bool serves_all_rows(const struct attention *a, const struct frame *scores)
{
    return dim_is(frame_dim(a->narrow.value ? &a->narrow : &a->product, 0), 1) &&
           !dim_is(frame_dim(scores, 0), 1);
}

bool read_scores(struct attention *a, struct reason *why)
{
    const struct node *softmax = a->softmax;
    struct value *scores = node_input(softmax, 0);
    struct score_reader reader = {a, why, .steps_left = MAX_SEARCH_STEPS};
    if (scores->rank < 2)
        return decline(why, WHY_SHAPE, "the rank of the scores is not known to be 2 or more");
    bool flattens = softmax->graph->model->opset < 13;
    int axis = axis_within(node_int(softmax, "axis", flattens ? 1 : -1), scores->rank);
    if (axis < 0 || (flattens && axis != scores->rank - 1))
        return decline(why, WHY_LAYOUT, "the Softmax is not over one axis alone");
    a->probabilities = reader.top = frame_with_keys_at(scores, axis);
    if (!read_at(&reader, scores, reader.top, 1) ||
        (reader.widening && reader.laid_out.value && !settle_widening(&reader) &&
         !widens_after_layout(&reader)))
        return false;
    if (!reader.widening)
        return true;
    if (serves_all_rows(a, &reader.top))
        return may_broadcast(&reader, reader.widening);
    /* The dims of different inputs may broadcast. Then all is done at the full size. */
    a->scores = reader.top;
    for (size_t i = 0; i < a->step_count; i++)
        a->steps[i].frame = reader.top;
    return true;
}
