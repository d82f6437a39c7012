/*
 * Drops the rows of padded tokens where they are proved to reach no output. This file finds the
 * mask, and says why not. reach.h has the proof and pack.h the rewrite.
 */
#include "optimizer/passes/rows/pack.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/rewrite/pass.h"

/* GatherND and CumSum came with it. */
#define PACKING_OPSET 11

#define MAX_SEARCH_STEPS 512
#define MAX_MASKS 3

/* The last attention that has a mask, the tokens of its keys, and the inputs behind that mask. */
struct lead {
    struct node *attention;
    const struct value *like;
    struct value *masks[MAX_MASKS];
    size_t mask_count;
    int steps_left;
};

static void find_masks(struct lead *lead, struct value *value)
{
    if (!value || value->tensor || lead->steps_left-- < 0)
        return;
    const struct node *node = value->producer;
    if (node && !op_has(node->op, TRAIT_MEASURES) && !value->cells)
        for (size_t i = 0; i < node->input_count; i++)
            find_masks(lead, node_input(node, i));
    for (size_t i = 0; i < lead->mask_count; i++)
        if (lead->masks[i] == value)
            return;
    if (value->is_input && value->rank == 2 && lead->mask_count < MAX_MASKS &&
        (dtype_is_integer(value->dtype) || dtype_is_float(value->dtype)))
        lead->masks[lead->mask_count++] = value;
}

/* Up from the keys to the product that made them. */
static const struct value *find_tokens(const struct node *attention)
{
    if (attention->op == OP_MS_ATTENTION)
        return node_input(attention, 0);
    const struct value *value = node_input(attention, 1);
    for (int steps = 0; value && value->producer && steps < MAX_SEARCH_STEPS; steps++) {
        const struct node *node = value->producer;
        if (is_weight_product(node) && value->rank == 3)
            return value;
        const struct value *first = node_input(node, 0);
        if (is_weight_product(node))
            return joined_source(first);
        bool is_last = node->op == OP_CONCAT || (first && first->tensor);
        value = node_input(node, is_last ? node->input_count - 1 : 0);
    }
    return NULL;
}

static bool find_lead(struct graph *graph, struct lead *lead)
{
    for (struct node *node = graph->last; node; node = node->previous) {
        const struct op_row *row = &op_rows[node->op];
        if (row->rows != ROWS_ATTENTION || !node_output(node, 0))
            continue;
        *lead = (struct lead){.attention = node, .steps_left = MAX_SEARCH_STEPS};
        find_masks(lead, row->key_mask_input ? node_input(node, row->key_mask_input) : NULL);
        find_masks(lead, node_input(node, row->bias_input));
        lead->like = lead->mask_count ? find_tokens(node) : NULL;
        if (lead->like && lead->like->rank == 3)
            return true;
    }
    return false;
}

/* Ids can serve as a mask, and are not promised to be 0 or 1. */
static bool is_read_as_index(const struct value *value, int depth)
{
    FOR_EACH_USE (use, value) {
        const struct node *node = use->node;
        if (!node)
            continue;
        if (node->op == OP_MS_EMBED_NORM ? use == node->inputs
                                         : node->op == OP_GATHER && use != node->inputs)
            return true;
        if (depth && op_has(node->op, TRAIT_CASTS | TRAIT_RESHAPES) && node_output(node, 0) &&
            is_read_as_index(node->outputs[0], depth - 1))
            return true;
    }
    return false;
}

static bool lead_hides_padding(const struct reach *reach, const struct node *attention)
{
    const struct value *keys =
        attention->op == OP_MS_ATTENTION ? attention->outputs[0] : node_input(attention, 1);
    const struct view *view = reach_of(reach, keys)->view;
    unsigned doubts = 0;
    return view &&
           attention_hides_padding(reach->padding, attention,
                                   reach_of(reach, attention->outputs[0])->view, view, &doubts);
}

static bool decline_exposed(const struct reach *reach, const struct value *output,
                            struct reason *why)
{
    const struct graph *graph = output->graph;
    bool has_other = false;
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        const struct value *other = graph->outputs[i].value;
        has_other |=
            other->rank < 4 && !reach_of(reach, other)->view && reach_of(reach, other)->is_late;
    }
    return decline(why, WHY_NEEDS_ASSUMPTION,
                   "the output %.60s has a row for each padded token; %s", value_label(output),
                   has_other ? "leave it out with outputs, or set assume=padding_unread"
                             : "if you ignore those, set assume=padding_unread");
}

static bool explain(const struct reach *reach, const struct node *attention, struct reason *why)
{
    const struct use *reader = reach_of(reach, attention->outputs[0])->reader;
    if (!reader && attention->op != OP_MS_ATTENTION)
        reader = reach_of(reach, node_input(attention, 1))->reader;
    if (!reader)
        return false;
    if (!reader->node && reader->graph == attention->graph && !reach->ignores_padded_outputs)
        return decline_exposed(reach, reader->value, why);
    return decline(why, WHY_SHARED_VALUE, "%.80s reads the padded rows of %.80s",
                   reader->node ? node_label(reader->node) : "a graph's output",
                   value_label(reader->value));
}

static bool has_fixed_shapes(const struct value *like)
{
    return !dim_resolve(value_dim(like, 0)).terms && !dim_resolve(value_dim(like, 1)).terms;
}

static bool may_pack(const struct reach *reach, const struct value *like, struct reason *why)
{
    for (size_t i = 0; i < reach->selections.count; i++) {
        const struct value *source = reach->selections.items[i].source;
        if (reach->selections.items[i].axes == ROW_AXES &&
            !padding_has_tokens(reach->padding, source, ORDER_BATCH_FIRST))
            return decline(why, WHY_SHAPE, "%.80s may have other tokens than the keys",
                           value_label(source));
    }
    if (reach->context->model->opset < PACKING_OPSET)
        return decline(why, WHY_TARGET, "dropping padded rows needs opset %d", PACKING_OPSET);
    return !has_fixed_shapes(like) ||
           decline(why, WHY_SHAPE, "the shapes are fixed, and would come to depend on the mask");
}

/* False if the attention does not hide what this mask calls padding. */
static bool try_mask(struct context *context, const struct lead *lead, struct padding *padding,
                     struct reason *why)
{
    struct reach reach = {.context = context,
                          .padding = padding,
                          .ignores_padded_outputs = context->options->assumptions &
                                                    ASSUMPTION_BIT(ASSUME_PADDING_UNREAD)};
    reach_find(&reach);
    if (!reach.has_hidden_keys) {
        if (!lead_hides_padding(&reach, lead->attention))
            return false;
        padding_leave(padding);
        if (!has_fixed_shapes(lead->like))
            explain(&reach, lead->attention, why);
        return true;
    }
    padding_leave(padding);
    if (may_pack(&reach, lead->like, why))
        context->rewrites += rows_pack(&reach) > 0;
    return true;
}

static bool try_input(struct context *context, const struct lead *lead, struct value *mask,
                      int batch_axis, struct reason *why)
{
    struct arena *scratch = context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct padding padding;
    bool fits = padding_enter(&padding, mask, value_dim(lead->like, batch_axis),
                              value_dim(lead->like, !batch_axis));
    bool is_mask = false;
    padding.is_binary = !is_read_as_index(mask, 2);
    for (int padded = 0; fits && !is_mask && padded <= 1; padded++) {
        padding.padded = padded;
        is_mask = try_mask(context, lead, &padding, why);
    }
    padding_leave(&padding);
    arena_rewind(scratch, mark);
    return is_mask;
}

/* Where `attention` has had its chance, its own declines say why there is nothing to work on. */
static void note_unfused(struct context *context, const struct graph *graph)
{
    const struct options *options = context->options;
    if (options->passes & PASS_BIT(pass_index("attention")) && options->target != TARGET_ONNX)
        return;
    struct node *node = graph->last;
    while (node && node->op != OP_SOFTMAX)
        node = node->previous;
    struct reason why = {0};
    decline(&why, WHY_UNEXPECTED_OP, "padded keys are found only in a fused attention");
    if (node)
        context_note(context, node, node, &why);
}

static void run(struct context *context)
{
    struct graph *graph = context->model->graph;
    struct lead lead;
    struct reason why = {0};
    dims_enter(context->model->dims, graph, false);
    if (!find_lead(graph, &lead)) {
        note_unfused(context, graph);
        return;
    }
    bool has_mask = false;
    for (int batch_axis = 0; batch_axis < 2; batch_axis++)
        for (size_t i = 0; i < lead.mask_count && !has_mask; i++)
            has_mask = try_input(context, &lead, lead.masks[i], batch_axis, &why);
    if (!has_mask && !has_fixed_shapes(lead.like) && !dim_is(value_dim(lead.like, 1), 1))
        decline(&why, WHY_CONSTANT, "%.80s is not proved to hide the keys of padded tokens",
                value_label(lead.masks[0]));
    if (why.given)
        context_note(context, lead.attention, lead.attention, &why);
}

const struct pass unpad_pass = {
    .info.name = "unpad",
    .info.is_tuned = true,
    .info.summary = "Products, norms and activations skip the padded tokens that nobody reads.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_CPU,
    .stage = STAGE_ROWS,
    .run = run,
};
