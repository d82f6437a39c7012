/* Looks at each Softmax: analyses the block around it, plans a fused node, and builds it. */
#include "optimizer/rewrite/pass.h"
#include "optimizer/passes/attention/plan.h"

/* Deepest first, so that no node that could go is kept just to be asked for its shape. */
static void offer_chain(struct sizes *sizes, const struct chain *chain)
{
    struct value *before[2] = {0};
    struct value *value = chain->cuts[chain->count - 1].value;
    const struct node *add = value_made_by(value, OP_ADD);
    if (add)
        value = before[1] = node_input(add, node_input(add, 0)->tensor != NULL);
    if (value->producer && is_contraction(value->producer))
        before[0] = node_input(value->producer, 0);
    for (size_t i = 0; i < COUNT_OF(before); i++)
        if (before[i])
            sizes_offer(sizes, before[i]);
    for (int i = chain->count; i--;)
        sizes_offer(sizes, chain->cuts[i].value);
}

struct site *site_create(struct context *context, struct node *softmax)
{
    struct site *site = NEW(context->model->scratch, struct site, 1);
    site->context = context;
    site->a.softmax = softmax;
    site->a.is_single = site_assumes(site, ASSUME_BATCH_1);
    return site;
}

bool site_analyze(struct site *site, struct reason *why)
{
    struct attention *a = &site->a;
    if (!read_scores(a, why) || !read_probabilities(a, why) || !read_contractions(a, why) ||
        !read_selections(a, why) || !read_chains(a, why))
        return false;
    /* The values are not offered: they may be computed from the mask, or from a Shape of the
     * scores. */
    sizes_init(&site->sizes, a->softmax->graph);
    site->sizes.computes = true;
    cache_find(site);
    offer_chain(&site->sizes, &a->query);
    /* The present may come out of the fused node, so nothing that goes in may ask for its dims. */
    offer_chain(&site->sizes, site->cache.exists ? &site->cache.fresh[KEY] : &a->key);
    return read_outputs(site, why) && mask_analyze(site, why);
}

struct visitor {
    bool is_int8;
    bool (*fuse)(struct site *site, struct reason *why);
};

static void visit_softmax(struct context *context, struct node *node, const struct visitor *visitor)
{
    if (!follows_contraction(node_input(node, 0)) || !precedes_contraction(node))
        return;
    struct site *site = site_create(context, node);
    struct reason why = {0};
    site->a.is_int8 = visitor->is_int8;
    if (!(site_analyze(site, &why) && visitor->fuse(site, &why)) && why.given)
        context_note(context, node, node, &why);
}

static void visit(struct context *context, struct node *node, void *data)
{
    const struct visitor *visitor = data;
    if (node->op != OP_SOFTMAX && (node->op != OP_ATTENTION || visitor->is_int8))
        return;
    struct arena *scratch = context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    const struct graph *graph = node->graph;
    if (node->op == OP_SOFTMAX)
        visit_softmax(context, node, visitor);
    else
        standard_lower(context, node);
    dims_enter(context->model->dims, graph, false);
    arena_rewind(scratch, mark);
}

void attention_visit(struct context *context, bool is_int8,
                     bool (*fuse)(struct site *site, struct reason *why))
{
    if (context->model->has_had[OP_SOFTMAX] || context->model->has_had[OP_ATTENTION])
        context_visit(context, visit, &(struct visitor){is_int8, fuse});
}

static bool fuse_float(struct site *site, struct reason *why)
{
    struct plan *plan = NEW(site->context->model->scratch, struct plan, 1);
    if (!plan_choose(site, plan, why))
        return false;
    plan_carry_out(site, plan);
    return true;
}

static void run(struct context *context)
{
    attention_visit(context, false, fuse_float);
}

const struct pass attention_pass = {
    .info.name = "attention",
    .info.is_tuned = true,
    .info.summary = "softmax(scale * QK' + bias) V becomes one node, however it is spelled.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "Attention com.microsoft.Attention com.microsoft.MultiHeadAttention "
                      "com.microsoft.GroupQueryAttention com.microsoft.QAttention",
    .stage = STAGE_ATTENTION,
    .run = run,
};
