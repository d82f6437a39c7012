/* Smoothing is free where a norm's constants, or an earlier product's scales, can take it on. */
#include "optimizer/io/elements.h"
#include "optimizer/ir/edit.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/precision/quantize/upstream.h"

#define MAX_STEPS 6

/* What is to be divided by the factors, so that a value is. */
struct absorption {
    const struct quantizer *q;
    uint64_t channels;
    struct use *constants[2 * MAX_STEPS];
    size_t count;
    struct weight *weight;
};

static bool is_read_only_by(const struct value *value, const struct node *reader)
{
    size_t reads = 0;
    for (const struct use *use = value->uses; use && reads < 2; use = use->next)
        if (!use->node || !op_has(use->node->op, TRAIT_MEASURES))
            reads += use->node == reader ? 1 : 2;
    return reads == 1 && !value->pinned;
}

static bool absorb_in_product(struct absorption *a, const struct site *site)
{
    const struct product *p = &site->product;
    if (site->weight->site_count != 1 || site->weight->survey.matrix.outputs != a->channels ||
        p->swaps_result || p->new_axes != 1 ||
        (p->bias && !is_constant_vector(p->bias, a->channels)))
        return false;
    if (p->bias)
        a->constants[a->count++] = &site->node->inputs[2];
    a->weight = site->weight;
    return true;
}

static bool absorb(struct absorption *a, const struct value *value, int steps);

static bool absorb_in_input(struct absorption *a, const struct node *node, size_t index, int steps)
{
    const struct value *input = node_input(node, index);
    return dim_is(value_dim(input, -1), (int64_t)a->channels) && is_read_only_by(input, node) &&
           absorb(a, input, steps + 1);
}

static bool absorb(struct absorption *a, const struct value *value, int steps)
{
    const struct node *node = value->producer;
    if (steps == MAX_STEPS || !node || node->outputs[0] != value || node->is_sharded)
        return false;
    const struct site *site = notes_of(a->q, value)->maker;
    if (site)
        return is_active(site, SITE_PRODUCT) && absorb_in_product(a, site);
    struct affine affine = affine_of(node, a->channels);
    bool is_sum = node->op == OP_ADD && affine.shift;
    if (is_sum && !absorb_in_input(a, node, affine.shift == node->inputs, steps))
        return false;
    if (is_sum || affine_is_constant(affine, a->channels)) {
        if (affine.gain)
            a->constants[a->count++] = affine.gain;
        if (affine.shift)
            a->constants[a->count++] = affine.shift;
        return true;
    }
    if (node->op == OP_MUL && absorb_in_input(a, node, 1, steps))
        return true;
    return (node->op == OP_MUL || node->op == OP_RELU || moves_rows(node)) &&
           absorb_in_input(a, node, 0, steps);
}

static void divide_constant(struct quantizer *q, struct use *use, const float *factors)
{
    struct value *old = use->value;
    const struct tensor *tensor = old->tensor;
    size_t width = dtype_bits(tensor->dtype) / 8;
    uint8_t *bytes = tensor_load(tensor, q->arena);
    for (size_t i = 0; i < (size_t)tensor->count; i++)
        dtype_store_real(tensor->dtype,
                         dtype_load_real(tensor->dtype, bytes + i * width) / factors[i],
                         bytes + i * width);
    struct builder b = builder_at(q->context, use->node);
    use_set(use, build_tensor(&b, tensor_create(q->arena, tensor->dtype, tensor->dims, tensor->rank,
                                                blob_of_bytes(bytes, tensor->data.size))));
    struct site *site = notes_of(q, use->node->outputs[0])->maker;
    if (site)
        site->product.bias = use->value;
    value_release(old);
}

static bool is_read_only_by_group(const struct quantizer *q, const struct value *x,
                                  const struct group *group)
{
    FOR_EACH_USE (use, x) {
        const struct value *result = use->node ? node_output(use->node, 0) : NULL;
        const struct site *site = result ? notes_of(q, result)->maker : NULL;
        bool is_own = is_active(site, SITE_PRODUCT) && site->product.input == x &&
                      site->product.bias != x && site->product.weight != x &&
                      group_of(site->weight) == group;
        if (!is_own && !(result && op_has(use->node->op, TRAIT_MEASURES)))
            return false;
    }
    return !x->pinned;
}

void absorb_smoothing(struct quantizer *q)
{
    for (size_t i = 0; i < q->sites.count; i++) {
        const struct site *site = q->sites.items[i];
        const struct group *group = is_active(site, SITE_PRODUCT) ? group_of(site->weight) : NULL;
        const struct value *x = site->product.input;
        trap_poll(q->arena->trap);
        if (!group || !group->factors || notes_of(q, x)->was_tried)
            continue;
        notes_of(q, x)->was_tried = true;
        dims_enter(x->graph->model->dims, x->graph, false);
        struct absorption a = {.q = q, .channels = group->channels};
        if (!is_read_only_by_group(q, x, group) || !absorb(&a, x, 0))
            continue;
        for (size_t j = 0; j < a.count; j++)
            divide_constant(q, a.constants[j], group->factors);
        if (a.weight)
            a.weight->output_factors = inverses_of(q->arena, group->factors, group->channels);
        notes_of(q, x)->is_smoothed = true;
    }
}
