/* An embedding table in 8 bits. One that a product reads too is stored once, in that one's form. */
#include "optimizer/passes/precision/quantize/quantize.h"

static struct value *build_byte_lookup(struct builder *b, struct site *site)
{
    struct weight *weight = site->weight;
    struct value *ids = node_input(site->node, 1);
    if (!is_made(weight->table.scales))
        weight->table.scales = build_floats(b, weight->source->graph, DTYPE_F32,
                                            byte_scales(b->graph->model->arena, weight, 1),
                                            INTS((int64_t)weight->survey.matrix.outputs, 1));
    struct value *levels = build_gather(b, build_byte_table(b, weight), 0, ids);
    return BUILD(b, OP_MUL, build_cast(b, levels, DTYPE_F32),
                 build_gather(b, weight->table.scales, 0, ids));
}

struct value *build_lookup(struct quantizer *q, struct builder *b, struct site *site)
{
    struct value *rows = build_block_lookup(q, b, site);
    if (!rows)
        rows = build_byte_lookup(b, site);
    const struct group *group = group_of(site->weight);
    if (group && group->factors) {
        const float *inverses = inverses_of(q->arena, group->factors, group->channels);
        rows = BUILD(b, OP_MUL, rows, build_vector(b, rows->dtype, inverses, group->channels));
    }
    return build_cast(b, rows, site->weight->source->dtype);
}
