/*
 * select(f(x)) is f(select(x)) where f keeps rows apart. The nodes whose rows only a selection
 * reads get the selected rows instead, as far up as the queries of an attention.
 */
#include "optimizer/ir/edit.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/rebuild.h"
#include "optimizer/rewrite/pass.h"

/* To the attention, into it, and through the projection of its queries. */
#define SWEEPS 3

/* The last block of a transformer has some tens. */
#define MAX_REGION 512

struct region {
    struct selection selection;
    size_t count;
    struct node *nodes[MAX_REGION]; /* Each comes after all that read it. */
    bool has_product;
};

static bool region_has(const struct region *r, const struct node *node)
{
    for (size_t i = r->count; i--;)
        if (r->nodes[i] == node)
            return true;
    return false;
}

static bool has_rows(const struct region *r, const struct node *node, size_t slot)
{
    return input_has_rows(node, slot, r->selection.source, r->selection.axes);
}

static bool is_read_within(const struct region *r, const struct value *value)
{
    FOR_EACH_USE (use, value) {
        const struct node *reader = use->node;
        size_t slot = reader ? (size_t)(use - reader->inputs) : 0;
        if (reader == r->selection.entry ? slot
                                         : !region_has(r, reader) || !has_rows(r, reader, slot))
            return false;
    }
    return true;
}

static void try_adding(struct region *r, struct node *node)
{
    const struct selection *s = &r->selection;
    if (!node || node->graph != s->node->graph || r->count == MAX_REGION || region_has(r, node) ||
        !node_takes_any_rows(node, s->source, s->axes))
        return;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !is_read_within(r, node->outputs[i]))
            return;
    r->nodes[r->count++] = node;
    r->has_product |= is_weight_product(node);
}

/* A node is tried again whenever one of its readers joins. */
static void grow(struct region *r)
{
    try_adding(r, r->selection.source->producer);
    for (size_t i = 0; i < r->count; i++)
        for (size_t slot = 0; slot < r->nodes[i]->input_count; slot++)
            if (has_rows(r, r->nodes[i], slot))
                try_adding(r, node_input(r->nodes[i], slot)->producer);
}

struct swap {
    struct value *old, *selected;
};

struct swaps {
    struct arena *arena;
    LIST(struct swap) list;
};

static struct value *selected_form(struct builder *b, const struct region *r, struct swaps *swaps,
                                   struct value *value)
{
    for (size_t i = swaps->list.count; i--;)
        if (swaps->list.items[i].old == value)
            return swaps->list.items[i].selected;
    const struct node *dequantizer = row_dequantizer(value);
    struct value *selected =
        selection_apply(b, &r->selection, dequantizer ? node_input(dequantizer, 0) : value);
    selected = dequantizer ? build_dequantized(b, dequantizer, selected) : selected;
    *LIST_PUSH(swaps->arena, &swaps->list) = (struct swap){value, selected};
    return selected;
}

/* The node stays, with its name, and only its values are new. */
static void narrow(struct builder *b, const struct region *r, struct swaps *swaps,
                   struct node *node)
{
    b->before = node;
    /* From the last, as the first input tells what the others are. */
    for (size_t slot = node->input_count; slot--;)
        if (has_rows(r, node, slot))
            use_set(&node->inputs[slot], selected_form(b, r, swaps, node_input(node, slot)));
    for (size_t i = 0; i < node->output_count; i++) {
        struct value *old = node->outputs[i];
        if (old) {
            old->dead = true;
            *LIST_PUSH(swaps->arena, &swaps->list) = (struct swap){old, node_renew_output(node, i)};
        }
    }
    node_infer(node);
}

static void sink_region(struct context *context, const struct region *r)
{
    const struct selection *s = &r->selection;
    struct builder b = builder_at(context, s->node);
    struct swaps swaps = {.arena = context->model->scratch};
    b.origin = s->node;
    for (size_t i = r->count; i--;)
        narrow(&b, r, &swaps, r->nodes[i]);
    b.before = s->node;
    struct value *picked = selected_form(&b, r, &swaps, s->source);
    builder_replace(&b, s->node->outputs[0], selection_finish(&b, s, picked));
    builder_commit(&b);
}

static void sink_into_attention(struct context *context, const struct selection *s)
{
    struct builder b = builder_at(context, s->node);
    b.origin = s->source->producer;
    builder_replace(&b, s->node->outputs[0],
                    selection_finish(&b, s, build_selected_attention(&b, s)));
    builder_commit(&b);
}

/* A selection that a sweep has made goes on with the same rewrite, and is not counted again. */
static void visit(struct context *context, struct node *node, void *moved)
{
    struct selection selection;
    if (!selection_read(node, &selection))
        return;
    struct arena *scratch = context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct region *r = NEW(scratch, struct region, 1);
    r->selection = selection;
    grow(r);
    bool enters_attention = !r->count && attention_can_select(context, &selection);
    if (r->has_product)
        sink_region(context, r);
    else if (enters_attention)
        sink_into_attention(context, &selection);
    *(size_t *)moved += r->has_product || enters_attention;
    arena_rewind(scratch, mark);
}

static void run(struct context *context)
{
    size_t moved = 1;
    for (int sweep = 0; sweep < SWEEPS && moved; sweep++) {
        moved = 0;
        context_visit(context, visit, &moved);
        context->rewrites += sweep ? 0 : moved;
    }
}

const struct pass sink_slices_pass = {
    .info.name = "sink_slices",
    .info.summary = "Where only some tokens are read, the last block computes only those.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_ROWS,
    .run = run,
};
