/* Follows the numbers that float16 cannot hold, and keeps wide the nodes that they pass through. */
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/precision/float16/float16.h"

/* From this many elements on, a constant is worth a Cast to have it in float16. */
#define WEIGHT_ELEMENTS 256

/* What is found at one node. */
struct verdict {
    bool must_be_wide, reads_weight, is_contracted;
    bool has_plain_input; /* One that is computed and has no hazard. */
    enum hazard arriving; /* The worst among the inputs. */
    enum hazard arising;  /* From the node itself or its constants. */
    struct reason why;
};

static enum hazard worse(enum hazard a, enum hazard b)
{
    return a > b ? a : b;
}

static bool can_convert(struct model *model, struct tensor *tensor)
{
    return tensor->dtype == DTYPE_F32 && !tensor->sparse && tensor_open(model, tensor) &&
           blob_depth(&tensor->data) < RECIPE_MAX_DEPTH;
}

/* A limit that lies outside the range puts no large number into the result. */
static bool is_far_limit(const struct node *node, size_t index, struct span span)
{
    bool is_lower = node->op == OP_MAX || (node->op == OP_CLIP && index == 1);
    bool is_upper = node->op == OP_MIN || (node->op == OP_CLIP && index == 2);
    return (is_lower && span.greatest <= LARGEST_HALF) || (is_upper && span.least >= -LARGEST_HALF);
}

struct constant {
    const struct value *value; /* To name it by. */
    const struct tensor *tensor;
    struct span span;
    bool takes_floor, is_far_limit;
};

static void judge_range(const struct halver *h, const struct step *step, struct constant c,
                        struct verdict *v)
{
    const struct node *node = step->node;
    const struct value *result = node_output(node, 0);
    float least = c.takes_floor ? fmaxf(c.span.least, DEEPEST_FILL) : c.span.least;
    float extreme = -least > c.span.greatest ? least : c.span.greatest;
    bool is_scalar = c.tensor->count == 1;
    bool may_be_fill = !v->is_contracted && result && plan_of(h, result)->feeds_scores &&
                       (is_scalar || c.span.greatest <= LARGEST_HALF);
    bool is_factor =
        node->op == OP_MUL || node->op == OP_DIV || (step->is_contraction && c.tensor->rank > 1);
    if (may_be_fill && fabsf(extreme) > -DEEPEST_FILL) {
        v->arising = worse(v->arising, HAZARD_FILL);
    } else if (fabsf(extreme) > LARGEST_HALF && c.is_far_limit) {
        v->must_be_wide = true;
    } else if (fabsf(extreme) > LARGEST_HALF) {
        v->arising = HAZARD_HUGE;
        decline(&v->why, WHY_CONSTANT, "%s holds %g, and float16 ends at 65504",
                value_label(c.value), extreme);
    } else if (extreme != 0 && fabsf(extreme) < SMALLEST_NORMAL_HALF && (is_scalar || is_factor)) {
        v->arising = worse(v->arising, HAZARD_STATISTIC);
        if (!is_scalar)
            decline(&v->why, WHY_CONSTANT,
                    "%s reaches only %g, and float16 loses digits below 6.1e-05",
                    value_label(c.value), extreme);
    }
}

static void judge_constant(const struct halver *h, const struct step *step, size_t index,
                           struct verdict *v)
{
    struct model *model = h->context->model;
    const struct value *value = node_input(step->node, index);
    struct value_plan *plan = plan_of(h, value);
    if (!can_convert(model, value->tensor)) {
        v->must_be_wide = true;
        decline(&v->why, WHY_CONSTANT, "%s is stored in a form that cannot be converted",
                value_label(value));
        return;
    }
    if (!value_tensor(value)) {
        v->must_be_wide = true;
        decline(&v->why, WHY_CONSTANT, "%s is also an input; freeze_initializers would lift that",
                value_label(value));
    }
    if (!plan->is_scanned)
        plan->span = blob_span(model->scratch, &value->tensor->data);
    plan->is_scanned = true;
    v->reads_weight |= value->tensor->count >= WEIGHT_ELEMENTS;
    judge_range(h, step,
                (struct constant){value, value->tensor, plan->span,
                                  input_takes_floor(h, step->node, index),
                                  is_far_limit(step->node, index, plan->span)},
                v);
}

static void judge_fill(const struct halver *h, const struct step *step, struct verdict *v)
{
    struct model *model = h->context->model;
    const struct value *result = node_output(step->node, 0);
    struct tensor *tensor = form_fill(step->node);
    if (!tensor || !is_wide(result))
        return;
    if (!can_convert(model, tensor)) {
        v->must_be_wide = true;
        return;
    }
    struct span span = blob_span(model->scratch, &tensor->data);
    judge_range(h, step,
                (struct constant){result, tensor, span, value_takes_floor(h, result), false}, v);
}

static void judge_inputs(const struct halver *h, const struct step *step, struct verdict *v)
{
    const struct node *node = step->node;
    v->is_contracted = step->is_contraction;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        v->is_contracted |=
            input && dtype_is_float(input->dtype) && plan_of(h, input)->is_contracted;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (input && input->tensor && input_follows(node, i))
            judge_constant(h, step, i, v);
        if (!input || input->tensor || (input->dtype && !is_wide(input)))
            continue;
        enum hazard hazard = plan_of(h, input)->hazard;
        /* Here the mask meets the scores, and is raised to the floor. */
        if (hazard == HAZARD_FILL && v->is_contracted && input_takes_floor(h, node, i))
            hazard = HAZARD_NONE;
        v->arriving = worse(v->arriving, hazard);
        v->has_plain_input |= hazard == HAZARD_NONE;
        /* A runtime turns DequantizeLinear and its reader into one integer kernel. */
        v->must_be_wide |= input->producer && op_has(input->producer->op, TRAIT_QUANTIZES);
    }
}

static bool is_square_of_variance(const struct node *node)
{
    double exponent = 0;
    bool is_square = node->op == OP_MUL
                         ? node_input(node, 0) == node_input(node, 1)
                         : value_scalar(node_input(node, 1), &exponent) && exponent == 2;
    for (const struct use *use = is_square && node_output(node, 0) ? node->outputs[0]->uses : NULL;
         use; use = use->next) {
        enum op op = use->node ? use->node->op : OP_UNKNOWN;
        if (op == OP_REDUCE_MEAN || op == OP_REDUCE_SUM || op == OP_GLOBAL_AVERAGE_POOL ||
            op == OP_SUB)
            return true;
    }
    return false;
}

static enum hazard hazard_of_operator(const struct node *node)
{
    if (op_has(node->op, TRAIT_COUNTS))
        return HAZARD_COUNT;
    if (op_has(node->op, TRAIT_GROWS))
        return HAZARD_STATISTIC;
    switch (node->op) {
    case OP_CAST: {
        enum dtype from = node_input(node, 0)->dtype;
        return !dtype_is_float(from) && dtype_bits(from) > 8 ? HAZARD_COUNT : HAZARD_NONE;
    }
    case OP_MUL:
    case OP_POW:
        return is_square_of_variance(node) ? HAZARD_STATISTIC : HAZARD_NONE;
    default:
        return HAZARD_NONE;
    }
}

/* What is left of the arriving hazard after the node. */
static enum hazard carry_hazard(const struct step *step, struct verdict *v)
{
    enum op op = step->node->op;
    switch (v->arriving) {
    case HAZARD_COUNT:
        if (step->is_contraction || v->has_plain_input) {
            v->must_be_wide |= op == OP_DIV;
            return HAZARD_NONE;
        }
        return HAZARD_COUNT;
    case HAZARD_STATISTIC:
        if (step->is_contraction && v->reads_weight)
            return HAZARD_NONE;
        v->must_be_wide = true;
        return v->has_plain_input && (op == OP_MUL || op == OP_DIV) ? HAZARD_NONE
                                                                    : HAZARD_STATISTIC;
    case HAZARD_FILL:
        return v->is_contracted ? HAZARD_HUGE : HAZARD_FILL;
    default:
        return v->arriving;
    }
}

static enum hazard hazard_of_bodies(const struct halver *h, const struct node *node)
{
    enum hazard hazard = HAZARD_NONE;
    struct subgraph_cursor cursor = {0};
    for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
        for (size_t i = 0; i < body->declared_outputs.count; i++)
            hazard = worse(hazard, plan_of(h, body->outputs[i].value)->hazard);
    return hazard;
}

static void judge_step(const struct halver *h, struct step *step)
{
    struct node *node = step->node;
    struct verdict v = {.arising = worse(hazard_of_operator(node), hazard_of_bodies(h, node))};
    judge_inputs(h, step, &v);
    if (node->op == OP_CONSTANT_OF_SHAPE)
        judge_fill(h, step, &v);
    enum hazard hazard = worse(carry_hazard(step, &v), v.arising);
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (!output)
            continue;
        struct value_plan *plan = plan_of(h, output);
        bool is_carrier = is_wide(output) || !output->dtype;
        plan->hazard = is_carrier && (i || !op_has(node->op, TRAIT_BOUNDED)) ? hazard : HAZARD_NONE;
        plan->is_contracted = v.is_contracted;
        v.must_be_wide |=
            plan->is_exact && !step->is_contraction && !op_has(node->op, TRAIT_BOUNDED);
    }
    if (step->width != WIDTH_FREE)
        return;
    if (v.must_be_wide || hazard || meets_overflow(h, node, &v.why))
        step->width = WIDTH_WIDE;
    else if (step->is_contraction || v.reads_weight)
        step->width = WIDTH_HALF;
    if (v.why.given)
        context_note(h->context, node, node, &v.why);
}

/* A loop hands its inputs to its body, whose steps come before its own. */
static void enter_body(const struct halver *h, const struct graph *body)
{
    enum hazard hazard = HAZARD_NONE;
    for (size_t i = 0; i < body->owner->input_count; i++)
        if (node_input(body->owner, i))
            hazard = worse(hazard, plan_of(h, node_input(body->owner, i))->hazard);
    for (size_t i = 0; i < body->inputs.count; i++)
        if (is_wide(body->inputs.items[i].value))
            plan_of(h, body->inputs.items[i].value)->hazard = hazard;
}

void find_hazards(struct halver *h)
{
    for (size_t i = 0; i < h->steps.count; i++) {
        struct step *step = &h->steps.items[i];
        const struct graph *graph = step->node->graph;
        trap_poll(h->context->model->trap);
        if (graph->owner && graph->first == step->node)
            enter_body(h, graph);
        judge_step(h, step);
    }
}
