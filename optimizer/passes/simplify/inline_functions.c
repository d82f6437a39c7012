#include "optimizer/passes/simplify/inline_functions.h"

#include "optimizer/io/functions.h"
#include "optimizer/ir/edit.h"
#include "optimizer/rewrite/pass.h"

#define MAX_CALL_DEPTH 32

struct calls *calls_find(struct model *model)
{
    model->calls = NEW(model->arena, struct calls, 1);
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph)
            if (function_called_by(node))
                LIST_PUSH(model->arena, &model->calls->all)->node = node;
    return model->calls;
}

/* Each copy of a body needs names of its own. Those of its nodes still say where they came from. */
static void rename_copy(struct graph *body)
{
    FOR_EACH_NODE (node, body) {
        node->name = arena_printf(body->model->arena, "%.200s/%.200s", node_label(body->owner),
                                  node_label(node));
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                node->outputs[i]->name = NULL;
    }
}

/* Shapes are not inferred yet, so this does without the builder's replacement. */
static void hand_over(struct context *context, struct node *call, struct value *const *results)
{
    struct builder b = builder_at(context, call);
    for (size_t i = 0; i < call->output_count; i++) {
        struct value *old = call->outputs[i];
        if (!old)
            continue;
        if (value_can_replace(old, results[i]))
            value_replace(old, results[i]);
        else
            value_swap_producers(old, STAGE(&b, OP_IDENTITY, results[i])->outputs[0]);
    }
    node_remove(call);
    for (size_t i = 0; i < call->output_count; i++)
        if (results[i] && !results[i]->dead)
            value_release(results[i]);
}

static void inline_call(struct context *context, struct call *root, struct node *call,
                        unsigned depth)
{
    struct model *model = context->model;
    const struct function *function = function_called_by(call);
    if (depth > MAX_CALL_DEPTH)
        trap_raise(model->trap, STATUS_LIMIT,
                   "function '%s' calls itself, or lies more than %d calls deep", function->name,
                   MAX_CALL_DEPTH);
    struct value **results = NEW(model->arena, struct value *, call->output_count);
    struct graph *body = function_expand(function, call, results);
    LIST(struct node *) inner = {0};
    FOR_EACH_NODE (node, body)
        *LIST_PUSH(model->arena, &inner) = node;
    for (struct graph *graph = body->next; graph; graph = graph->next)
        FOR_EACH_NODE (node, graph)
            *LIST_PUSH(model->arena, &inner) = node;
    rename_copy(body);
    graph_hoist(body);
    body->dead = true;
    hand_over(context, call, results);
    context->rewrites++;

    for (size_t i = 0; i < inner.count; i++) {
        struct node *node = inner.items[i];
        if (node->dead)
            continue;
        function = function_called_by(node);
        if (function && !function_obstacle(function, node))
            inline_call(context, root, node, depth + 1);
        else if (node->op != OP_CONSTANT)
            *LIST_PUSH(model->arena, &root->made) = node;
    }
}

static bool can_inline(const struct calls *calls, const struct node *call, struct reason *why)
{
    const struct function *function = function_called_by(call);
    const char *obstacle = function_obstacle(function, call);
    if (obstacle)
        return decline(why, WHY_UNEXPECTED_OP, "function %s %s", function->name, obstacle);
    if (calls->failure)
        return decline(why, WHY_UNEXPECTED_OP, "the model's functions cannot be inlined: %s",
                       calls->failure);
    return true;
}

static void run(struct context *context)
{
    struct calls *calls = context->model->calls;
    for (size_t i = 0; calls && i < calls->all.count; i++) {
        struct call *call = &calls->all.items[i];
        struct reason why = {0};
        if (call->node->dead)
            continue;
        if (!can_inline(calls, call->node, &why))
            context_note(context, call->node, call->node, &why);
        else if (call->is_chosen)
            inline_call(context, call, call->node, 1);
    }
}

void calls_inline_all(struct context *context)
{
    struct model *model = context->model;
    struct calls *calls = calls_find(model);
    for (size_t i = 0; i < calls->all.count; i++) {
        struct call *call = &calls->all.items[i];
        if (!call->node->dead && !function_obstacle(function_called_by(call->node), call->node))
            inline_call(context, call, call->node, 1);
    }
    calls = calls_find(model);
    if (!calls->all.count)
        return;
    const struct node *left = calls->all.items[0].node;
    const struct function *function = function_called_by(left);
    trap_raise(model->trap, STATUS_CANNOT_CONVERT,
               "raising the opset inlines every local function, but '%s' %s", function->name,
               function_obstacle(function, left));
}

const struct pass inline_functions_pass = {
    .info.name = "inline_functions",
    .info.summary = "Replaces the call of a local function by its body, where that opens a fusion.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_OPENING,
    .run = run,
};
