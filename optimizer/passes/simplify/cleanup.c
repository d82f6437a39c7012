/* Removes what does nothing: dead nodes and initializers, Identity, idle Casts, repeated work. */
#include "optimizer/ir/edit.h"
#include "optimizer/passes/simplify/repeats.h"
#include "optimizer/rewrite/pass.h"

static void remove_dead(struct context *context, struct graph *graph)
{
    for (struct node *node = graph->last; node; node = node->previous) {
        if (!node->dead && node_is_unused(node)) {
            node_remove(node);
            context->rewrites++;
        }
    }
    for (size_t i = 0; i < graph->initializers.count; i++) {
        struct value *value = graph->initializers.items[i];
        if (!value->dead && !value->uses) {
            value_release(value);
            context->rewrites += value->dead;
        }
    }
}

static bool is_cast(const struct node *node)
{
    return node && op_has(node->op, TRAIT_CASTS);
}

static bool passes_input_on(const struct node *node)
{
    if (is_cast(node))
        return node->outputs[0]->dtype && node->outputs[0]->dtype == node_input(node, 0)->dtype;
    if (node->op != OP_DROPOUT)
        return node->op == OP_IDENTITY;
    const struct value *mask = node_output(node, 1);
    const struct value *training = node_input(node, 2);
    return (!mask || (!mask->uses && !mask->pinned)) &&
           (!training || dim_is(value_integer(training), 0));
}

/* A Cast reads through one that loses nothing, unless that decides how an overflow wraps. */
static struct value *cast_source(const struct node *node)
{
    struct value *input = node_input(node, 0);
    enum dtype to = node->outputs[0]->dtype;
    if (!is_cast(input->producer))
        return input;
    struct value *source = node_input(input->producer, 0);
    bool is_plain = to == source->dtype || to == DTYPE_BOOL || dtype_is_float(to);
    return is_plain && dtype_holds(input->dtype, source->dtype) ? source : input;
}

static void simplify(struct context *context, struct node *node, void *data)
{
    (void)data;
    if (passes_input_on(node)) {
        /* An Identity is what keeps an output's name, where the value cannot take it over. */
        if (node->op == OP_IDENTITY && !value_can_replace(node->outputs[0], node_input(node, 0)))
            return;
        struct builder b = builder_at(context, node);
        builder_rewrite(&b, node->outputs[0], node_input(node, 0));
    } else if (is_cast(node)) {
        enum dtype to = node->outputs[0]->dtype;
        bool is_spelled_out = node->op == OP_CAST || (!dtype_is_float(to) && !dtype_is_integer(to));
        if (is_spelled_out && cast_source(node) == node_input(node, 0))
            return;
        struct builder b = builder_at(context, node);
        builder_rewrite(&b, node->outputs[0], build_cast(&b, cast_source(node), to));
    }
}

static void run(struct context *context)
{
    FOR_EACH_GRAPH (graph, context->model)
        remove_dead(context, graph);
    context_visit(context, simplify, NULL);
    FOR_EACH_GRAPH (graph, context->model)
        merge_repeats(context, graph);
}

const struct pass cleanup_pass = {
    .info.name = "cleanup",
    .info.summary = "Removes dead nodes and initializers, Identity, idle Casts and repeated work.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_SIMPLIFY,
    .run = run,
};
