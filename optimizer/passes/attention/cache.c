/* Finds key and value caches whose Concat the fused node can take over. */
#include "optimizer/passes/attention/plan.h"

static const struct node *appending_node(const struct value *value, const struct graph *graph)
{
    const struct node *node = value_made_by(value, OP_CONCAT);
    bool appends = node && node->graph == graph && node->input_count == 2 && value->rank == 4 &&
                   axis_within(node_int(node, "axis", 0), 4) == 2;
    for (size_t i = 0; appends && i < 2; i++) {
        struct shape part = value_shape(node_input(node, i));
        struct shape whole = value_shape(value);
        part.dims[2] = whole.dims[2];
        /* An empty past may have any batch, and is given the right one. */
        if (!i && part.dims[0].terms)
            part.dims[0] = whole.dims[0];
        appends = shape_equal(&part, &whole);
    }
    return appends ? node : NULL;
}

/*
 * The present will come out of the fused node, so nothing that goes into that node may be computed
 * from it. That is sure if its elements go only to the contraction and to the graph's outputs.
 */
static bool is_free_to_move(const struct chain *chain, const struct sizes *sizes)
{
    for (int i = 0; i < chain->count; i++) {
        const struct value *value = chain->cuts[i].value;
        int readers = 0;
        FOR_EACH_USE (use, value)
            readers += !is_shape_use(use) && (use->node || use->graph != value->graph);
        if (readers != 1 || !shape_uses_can_move(value, sizes))
            return false;
    }
    return true;
}

void cache_find(struct site *site)
{
    struct cache *cache = &site->cache;
    for (int i = KEY; i <= VALUE; i++) {
        const struct chain *chain = attention_chain(&site->a, i);
        cache->present[i] = &chain->cuts[chain->count - 1];
        const struct node *node = appending_node(cache->present[i]->value, site->a.softmax->graph);
        if (!node || cache->present[i]->expansion.rank ||
            node->outputs[0]->dtype != site->a.dtype ||
            !chain_trace_plain(node_input(node, 1), &cache->fresh[i]))
            return;
        cache->past[i] = node_input(node, 0);
    }
    struct dim past = value_dim(cache->past[KEY], 2);
    cache->fresh_length = value_dim(cache->fresh[KEY].cuts[0].value, 2);
    /* So far the sizes come from inputs alone, and those depend on nothing. */
    cache->exists = dim_equal(past, value_dim(cache->past[VALUE], 2)) &&

                    dim_equal(dim_add(past, cache->fresh_length), site->a.keys) &&
                    sizes_offer_sum(&site->sizes, past, cache->fresh_length) &&
                    is_free_to_move(&site->a.key, &site->sizes) &&
                    is_free_to_move(&site->a.value, &site->sizes);
}
