/* What its readers ask of a value: every digit, or merely that a mask's fill be very low. */
#include "optimizer/passes/precision/float16/float16.h"

#define TERMS_AT_DEEPEST 3
#define MAX_TERMS 192

static bool is_score_input(const struct node *node, size_t index)
{
    return node->op == OP_SOFTMAX || (index && index == op_rows[node->op].bias_input);
}

static bool is_key_mask(const struct node *node, size_t index)
{
    return index && index == op_rows[node->op].key_mask_input;
}

static bool adds(const struct node *node)
{
    return node->op == OP_ADD || node->op == OP_SUM;
}

bool value_takes_floor(const struct halver *h, const struct value *value)
{
    return value && plan_of(h, value)->feeds_scores && !plan_of(h, value)->shows_depth;
}

bool input_takes_floor(const struct halver *h, const struct node *node, size_t index)
{
    if (is_score_input(node, index))
        return true;
    bool hands_on = form_only_moves(node) || adds(node) || node->op == OP_MAX ||
                    node->op == OP_MIN || node->op == OP_CAST ||
                    (node->op == OP_SUB && index == 0) ||
                    (node->op == OP_GEMM && index == 2 && node_float(node, "beta", 1) == 1);
    for (size_t i = 0; hands_on && i < node->output_count; i++)
        hands_on = value_takes_floor(h, node->outputs[i]);
    return hands_on && node->output_count;
}

static bool needs_every_digit(const struct node *node, size_t index)
{
    switch (node->op) {
    case OP_CAST: {
        enum dtype to = dtype_from_code(node_int(node, "to", 0));
        return dtype_is_integer(to) && dtype_bits(to) > 8;
    }
    case OP_RESIZE:
    case OP_UPSAMPLE:
    case OP_GRID_SAMPLE:
        return index > 0;
    default:
        return op_has(node->op, TRAIT_NEEDS_DIGITS);
    }
}

static void demand_of_results(const struct halver *h, const struct graph *graph,
                              struct value_plan asked)
{
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        const struct value *value = graph->outputs[i].value;
        plan_of(h, value)->shows_depth = true;
        plan_of(h, value)->feeds_scores |= asked.feeds_scores;
        plan_of(h, value)->is_exact |= asked.is_exact && is_wide(value);
    }
}

static void demand_of_inputs(const struct halver *h, const struct step *step)
{
    const struct node *node = step->node;
    struct value_plan asked = {0};
    for (size_t i = 0;
         i < node->output_count && !step->is_contraction && !op_has(node->op, TRAIT_BOUNDED); i++) {
        const struct value *output = node->outputs[i];
        asked.is_exact |= output && plan_of(h, output)->is_exact;
        asked.feeds_scores |= output && plan_of(h, output)->feeds_scores;
    }
    for (size_t i = 0; i < node->input_count && !op_has(node->op, TRAIT_MEASURES); i++) {
        const struct value *input = node_input(node, i);
        if (!input)
            continue;
        struct value_plan *plan = plan_of(h, input);
        plan->is_exact |= is_wide(input) && (asked.is_exact || needs_every_digit(node, i));
        plan->feeds_scores |=
            asked.feeds_scores || input_takes_floor(h, node, i) || is_key_mask(node, i);
        plan->shows_depth |= !dtype_is_float(input->dtype) || !input_takes_floor(h, node, i);
    }
    struct subgraph_cursor cursor = {0};
    for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
        demand_of_results(h, body, asked);
}

/* How many numbers, each of which may be at the floor, add up to one of its outputs. */
static unsigned count_terms(const struct halver *h, const struct node *node)
{
    unsigned terms = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (!input || !input_takes_floor(h, node, i))
            continue;
        unsigned more = plan_of(h, input)->terms ? plan_of(h, input)->terms : 1;
        terms = adds(node) ? terms + more : more > terms ? more : terms;
        terms = terms < MAX_TERMS ? terms : MAX_TERMS;
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (value_takes_floor(h, node->outputs[i]))
            plan_of(h, node->outputs[i])->terms = terms;
    /* An attention operator adds its own scores. */
    return terms + (terms && form_contracts(node));
}

void find_demands(struct halver *h)
{
    struct model *model = h->context->model;
    demand_of_results(h, model->graph, (struct value_plan){0});
    for (size_t i = h->steps.count; i--;) {
        trap_poll(model->trap);
        demand_of_inputs(h, &h->steps.items[i]);
    }
    h->floor = DEEPEST_FILL;
    unsigned room = TERMS_AT_DEEPEST;
    for (size_t i = 0; i < h->steps.count; i++) {
        trap_poll(model->trap);
        for (unsigned terms = count_terms(h, h->steps.items[i].node); room < terms; room *= 2)
            h->floor /= 2;
    }
}
