/* Stores weights and computes in float16. */
#include <inttypes.h>

#include "optimizer/passes/precision/float16/float16.h"
#include "optimizer/passes/precision/keep.h"
#include "optimizer/passes/simplify/repeats.h"
#include "optimizer/rewrite/pass.h"

/* From here on every operator that a conversion adds broadcasts and takes float16. */
#define FIRST_OPSET 8

static void remove_idle_cast(struct context *context, struct node *node, void *data)
{
    (void)data;
    struct value *output = node_output(node, 0);
    if (node->op != OP_CAST || node->is_sharded || !output || !output->dtype ||
        output->dtype != node_input(node, 0)->dtype)
        return;
    struct builder b = builder_at(context, node);
    builder_rewrite(&b, output, node_input(node, 0));
}

static bool can_start(const struct model *model, const struct node *node, struct reason *why)
{
    if (model->opset < FIRST_OPSET)
        return decline(why, WHY_TARGET, "float16 needs opset %d, and the model has %" PRId64,
                       FIRST_OPSET, model->opset);
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (is_wide(input) && input->tensor && input->tensor->storage == STORAGE_ELSEWHERE)
            return decline_unsent(why, input);
    }
    return true;
}

/* With its weights out of reach, a model would gain nothing but Casts. */
static bool model_can_start(struct context *context)
{
    struct reason why = {0};
    FOR_EACH_GRAPH (graph, context->model) {
        FOR_EACH_NODE (node, graph) {
            if (!can_start(context->model, node, &why)) {
                context_note(context, node, node, &why);
                return false;
            }
        }
    }
    return true;
}

static void list_steps(struct halver *h, struct graph *graph, struct keep *kept)
{
    struct model *model = graph->model;
    FOR_EACH_NODE (node, graph) {
        trap_poll(model->trap);
        struct subgraph_cursor cursor = {0};
        for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
            list_steps(h, body, kept);
        dims_enter(model->dims, graph, false);
        complete_types(node);
        struct reason why = {0};
        enum width width = keep_has(kept, node) ? WIDTH_WIDE : WIDTH_FREE;
        if (takes_either_width(node))
            width = WIDTH_NONE;
        else if (width == WIDTH_FREE && !can_halve(h->context, node, &why))
            width = WIDTH_WIDE;
        if (why.given)
            context_note(h->context, node, node, &why);
        *LIST_PUSH(model->arena, &h->steps) =
            (struct step){.node = node, .width = width, .is_contraction = form_contracts(node)};
    }
}

/* A Cast to float16 may now read float16, and constants that differed may have become equal. */
static void tidy(struct context *context)
{
    size_t rewrites = context->rewrites;
    context_visit(context, remove_idle_cast, NULL);
    context->rewrites = rewrites;
    merge_new_repeats(context);
}

static void halve_model(struct context *context)
{
    struct model *model = context->model;
    context_visit(context, remove_idle_cast, NULL);

    struct keep kept = {.option = "float16_keep", .list = context->options->float16_keep};
    struct halver h = {.context = context, .value_count = model->value_ids};
    h.values = NEW(model->arena, struct value_plan, h.value_count);
    list_steps(&h, model->graph, &kept);
    find_demands(&h);
    spread_overflows(&h);
    find_hazards(&h);
    if (context->options->float16_io)
        choose_ports(&h);
    place_border(&h);
    convert_steps(&h);

    if (context->rewrites)
        tidy(context);
    keep_report_unmatched(&kept, context);
}

/* `attention` writes this operator in float32 where it counts on this pass to halve it. */
static void report_missing_kernels(struct context *context)
{
    struct reason why = {0};
    size_t count = 0;
    FOR_EACH_GRAPH (graph, context->model)
        FOR_EACH_NODE (node, graph)
            count += node->op == OP_MS_GROUP_QUERY_ATTENTION && is_wide(node_input(node, 0));
    if (!count || target_runs(context, OP_MS_GROUP_QUERY_ATTENTION, DTYPE_F32, &why) ||
        why.code != WHY_TYPE)
        return;
    decline(&why, WHY_TYPE,
            "target %s has no float32 GroupQueryAttention, so the %zu left in float32 will run on "
            "the CPU; without float16_io, attention picks another operator",
            target_name(context->options->target), count);
    context_remark(context, &why);
}

static void run(struct context *context)
{
    if (model_can_start(context))
        halve_model(context);
    report_missing_kernels(context);
}

const struct pass float16_pass = {
    .info.name = "float16",
    .info.summary = "Stores weights and computes in float16. Inputs and outputs stay, unless "
                    "float16_io is set.",
    .info.lossy = true,
    .info.usable_on = ON_ALL,
    .info.default_on = ON_NONE,
    .stage = STAGE_PRECISION,
    .prepare = ask_for_ranges,
    .run = run,
};
