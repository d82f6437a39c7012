/* Values inside a block vanish with it, but for one that the fused node can give as an output. */
#include "optimizer/passes/attention/plan.h"

#define MAX_FOLLOWERS 64

static bool is_block_node(const struct attention *a, const struct node *node)
{
    for (size_t i = 0; i < a->inner_count; i++)
        if (a->inner[i]->producer == node)
            return true;
    return node == a->mixing;
}

/* An inner value may feed the block only as the scores do, never as a mask or an operand. */
static bool is_an_input_of_block(const struct attention *a, const struct value *value)
{
    for (size_t i = 0; i < a->step_count; i++)
        if (a->steps[i].operand == value)
            return true;
    return value == a->value_input.value || value == a->sink.operand;
}

static bool is_foreign(const struct attention *a, const struct use *use)
{
    return !use->node || !(is_shape_use(use) || is_block_node(a, use->node));
}

static const struct use *foreign_use(const struct attention *a, const struct value *value)
{
    const struct use *use = value->uses;
    while (use && !is_foreign(a, use))
        use = use->next;
    return use;
}

/* Whether the graph ends soon after the use. The block then reads nothing that is made from it. */
static bool leads_out(const struct attention *a, const struct use *use, int *steps)
{
    const struct node *node = use->node;
    if (--*steps < 0 || use_graph(use) != a->softmax->graph || is_block_node(a, node))
        return false;
    for (size_t i = 0; node && i < node->output_count; i++)
        for (use = node->outputs[i] ? node->outputs[i]->uses : NULL; use; use = use->next)
            if (!leads_out(a, use, steps))
                return false;
    return true;
}

/* The value that the fused node could give, so that the nodes after it make inner value `index`. */
static struct value *source_of(const struct attention *a, size_t index)
{
    if (index >= a->first_probability) {
        if (a->exposed && a->exposes_probabilities)
            return a->exposed;
        /* An offset that is nothing to the product with the values is much to a Log. */
        if (a->first_offset && index >= a->first_offset)
            index = a->first_offset - 1;
        return index >= a->first_final ? a->inner[index] : NULL;
    }
    for (size_t i = index; i < a->first_probability; i++)
        if (a->inner[i] == a->unmasked)
            return a->unmasked;
    return NULL;
}

static bool expose(struct attention *a, size_t index)
{
    struct value *source = source_of(a, index);
    struct shape shape = value_shape(source);
    int steps = MAX_FOLLOWERS;
    if (!source || (a->exposed && a->exposed != source) || a->is_int8 || a->is_turned ||
        a->sink.operand || !dtype_holds(a->dtype, source->dtype) ||
        !dim_equal(shape_product(&shape, 0, shape.rank - 1), dim_mul(a->blocks, a->queries)) ||
        !dim_equal(value_dim(source, -1), a->keys))
        return false;
    FOR_EACH_USE (use, a->inner[index])
        if (is_foreign(a, use) && !leads_out(a, use, &steps))
            return false;
    a->exposed = source;
    a->exposes_probabilities = index >= a->first_probability;
    return true;
}

bool read_outputs(struct site *site, struct reason *why)
{
    struct attention *a = &site->a;
    for (size_t i = 0; i < a->inner_count; i++) {
        const struct value *value = a->inner[i];
        const struct use *use = foreign_use(a, value);
        use = use && !expose(a, i) ? use : NULL;
        if (use && !use->node)
            return decline(why, WHY_SHARED_VALUE, "%s is also an output of a graph",
                           value_label(value));
        if (use || value->pinned || is_an_input_of_block(a, value) ||
            !shape_uses_can_move(value, &site->sizes))
            return decline(why, WHY_SHARED_VALUE, "%s is also read by %s", value_label(value),
                           use ? node_label(use->node) : "another node");
    }
    return true;
}

bool plan_can_expose(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    struct shape given = plan_shape(plan, a->queries, a->keys);
    struct shape wanted = value_shape(a->exposed);
    return plan->op == OP_ATTENTION && target_allows(site->context, FORM_SCORES_AS_OUTPUT) &&
           !plan_joins_rows(plan) && sizes_can_reshape(&site->sizes, &given, &wanted) &&
           (a->exposes_probabilities || !plan_gates_queries(site, plan));
}

/* Older releases swap the meanings of 1 and 2, which are the same where there is no mask. */
int64_t plan_output_mode(const struct site *site, const struct plan *plan)
{
    if (site->a.exposes_probabilities)
        return 3;
    return site->a.cap == 0 ? 0 : plan_has_masked_cap(site, plan) ? 1 : 2;
}

struct value *build_exposed(struct builder *b, struct site *site, const struct plan *plan,
                            struct value *x, struct value *result_gate)
{
    const struct attention *a = &site->a;
    struct shape given = plan_shape(plan, a->queries, a->keys);
    struct shape wanted = value_shape(a->exposed);
    if (plan->empty == EMPTY_PADDED)
        x = BUILD(b, OP_SLICE, x, build_ints(b, INTS(0, 0, 0, 0)),
                  sizes_build(b, &site->sizes, &given));
    value_refine(x, a->dtype, given);
    x = gate_apply(b, x, a->exposes_probabilities ? result_gate : NULL);
    return sizes_reshape(b, &site->sizes, build_cast(b, x, a->exposed->dtype), &wanted);
}
