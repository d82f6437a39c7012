/* Reads forwards from the Softmax to the contraction with the values. */
#include <math.h>

#include "optimizer/passes/attention/attention.h"

struct probability_reader {
    struct attention *a;
    struct frame at;
    bool holds_sink;
};

/* Where(IsNaN(p), 0, p), which exporters add for rows that are all minus infinity. */
static struct node *nan_guard_of(const struct value *p)
{
    FOR_EACH_USE (use, p) {
        struct node *node = use->node;
        const struct node *test =
            node && node->op == OP_WHERE ? value_made_by(node_input(node, 0), OP_IS_NAN) : NULL;
        double zero = 1;
        if (test && node_input(test, 0) == p && node_input(node, 2) == p &&
            value_scalar(node_input(node, 1), &zero) && zero == 0 &&
            value_same_shape(p, node->outputs[0]))
            return node;
    }
    return NULL;
}

/* Whether it tells the same rows from the bias: those whose maximum is minus infinity. */
static bool finds_hidden_rows(const struct probability_reader *r, const struct value *condition)
{
    const struct mask_step *step = &r->a->steps[0];
    const struct node *equal = value_made_by(condition, OP_EQUAL);
    if (!equal || r->a->step_count != 1 || step->kind != STEP_ADD || !(step->number > 0) ||
        !value_same_shape(step->frame.value, r->at.value) || !frame_is_plain(&step->frame) ||
        !frame_is_plain(&r->at))
        return false;
    for (size_t i = 0; i < 2; i++) {
        double number = 0;
        if (value_scalar(node_input(equal, i), &number) && number == -INFINITY &&
            is_maximum_over(node_input(equal, !i), step->operand, step->operand->rank - 1))
            return true;
    }
    return false;
}

/* Multiplying by a mask and selecting with it both clear some probabilities. */
static bool read_clearing(struct probability_reader *r, const struct node *node)
{
    struct attention *a = r->a;
    const struct value *p = r->at.value;
    bool selects = node->op == OP_WHERE;
    bool clears_on = selects && node_input(node, 2) == p;
    struct value *mask = selects ? node_input(node, 0) : node_other_input(node, p);
    if (selects && !holds_only(node_input(node, clears_on ? 1 : 2), 0))
        return false;
    if (clears_on && finds_hidden_rows(r, mask)) {
        a->is_guarded = true;
    } else if (a->clearing.operand || mask == p) {
        return false;
    } else {
        a->clearing =
            (struct mask_step){STEP_FILL, clears_on, -INFINITY, mask, r->at, .dtype = p->dtype};
        a->clearing.frame.value = node->outputs[0];
    }
    a->first_final = a->inner_count;
    return true;
}

/* Whether it keeps all but the sink's column. */
static bool drops_sink(const struct probability_reader *r, const struct node *node)
{
    struct slicing slicing = slice_analyze(node);
    bool drops = slicing.shape.rank == frame_rank(&r->at);
    for (int axis = 0; drops && axis < slicing.shape.rank; axis++) {
        bool has_sink = axis == frame_key_axis(&r->at);
        drops = slicing.steps[axis] == 1 &&
                dim_is(slicing.starts[axis], has_sink && r->a->sink_comes_first) &&
                dim_equal(dim_add(slicing.shape.dims[axis], dim_of(has_sink)),
                          value_dim(r->at.value, axis));
    }
    return drops;
}

static bool read_offset(struct attention *a, const struct value *offset)
{
    if (!holds_only(offset, 0))
        return false;
    if (!a->first_offset)
        a->first_offset = a->inner_count;
    return true;
}

static bool read_elementwise(struct probability_reader *r, const struct node *node)
{
    const struct value *p = r->at.value;
    if (node->op == OP_IDENTITY || node->op == OP_CAST)
        return dtype_is_float(node->outputs[0]->dtype);
    if (r->a->is_int8)
        return node_input(node, 0) == p && attention_sees_through(r->a, node);
    if (r->holds_sink || !value_same_shape(p, node->outputs[0]))
        return false;
    if (node->op == OP_ADD)
        return read_offset(r->a, node_other_input(node, p));
    return (node->op == OP_MUL || node->op == OP_WHERE) && read_clearing(r, node);
}

/* Moves on to the node's result, if the node passes the probabilities on. */
static bool read_node(struct probability_reader *r, const struct node *node)
{
    const struct value *result = node_output(node, 0);
    if (!result || node->graph != r->at.value->graph)
        return false;
    if (op_has(node->op, TRAIT_RESHAPES) || node->op == OP_TRANSPOSE) {
        struct frame next = r->at;
        if (r->holds_sink || !frame_cross(&next, node))
            return false;
        r->at = next;
    } else if (node->op == OP_SLICE) {
        if (!r->holds_sink || !drops_sink(r, node))
            return false;
        r->holds_sink = false;
    } else if (!read_elementwise(r, node)) {
        return false;
    }
    r->at = frame_moved_to(r->at, result);
    r->a->is_turned |= !frame_is_plain(&r->at);
    return true;
}

/* The reader that leads on, or NULL. Others are judged once the whole block is known. */
static struct node *read_next(struct probability_reader *r, const struct node **obstacle)
{
    const struct value *p = r->at.value;
    *obstacle = p->producer;
    FOR_EACH_USE (use, p)
        if (use->node && use->node->graph == p->graph && is_contraction(use->node) &&
            !r->holds_sink)
            return use->node;
    FOR_EACH_USE (use, p) {
        struct node *node = use->node;
        if (!node || is_shape_use(use) || !precedes_contraction(node))
            continue;
        if (read_node(r, node))
            return node;
        *obstacle = node;
    }
    return NULL;
}

bool read_probabilities(struct attention *a, struct reason *why)
{
    struct value *p = a->softmax->outputs[0];
    struct probability_reader r = {a, frame_moved_to(a->probabilities, p), a->sink.operand != NULL};
    const struct node *obstacle = a->softmax;
    a->first_probability = a->first_final = a->inner_count;
    while (attention_add_inner(a, p)) {
        struct node *node = nan_guard_of(p);
        if (node && node->graph == p->graph && attention_add_inner(a, node_input(node, 0))) {
            a->is_guarded = true;
            a->first_final = a->inner_count;
            r.at = frame_moved_to(r.at, node->outputs[0]);
        } else if (!(node = read_next(&r, &obstacle))) {
            break;
        } else if (is_contraction(node)) {
            a->mixing = node;
            a->probabilities = r.at;
            return true;
        }
        p = node->outputs[0];
    }
    return decline(why, WHY_UNEXPECTED_OP,
                   "%s (%s) is between the Softmax and its product with the values",
                   node_label(obstacle), obstacle->type);
}
