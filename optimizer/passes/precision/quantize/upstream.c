/* What makes a product's input: it tells the channels' sizes, and may smooth them for free. */
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/ir/edit.h"
#include "optimizer/passes/precision/quantize/quantize.h"

#define MAX_STEPS 6

/* How many standard deviations a normalized channel is taken to reach. */
#define REACH 3

static bool gathers_rows(const struct node *node, int rank)
{
    int64_t depth = 0;
    if (node->op == OP_GATHER)
        return axis_within(node_int(node, "axis", 0), rank) != rank - 1;
    return dim_constant(value_dim(node_input(node, 1), -1), &depth) &&
           node_int(node, "batch_dims", 0) < rank - depth;
}

/* Whether each row of its result is a row of its first input. */
static bool moves_rows(const struct node *node)
{
    const struct value *x = node_input(node, 0);
    int order[MAX_RANK];
    if (!x || x->rank < 1 || !node_output(node, 0) || node->outputs[0]->rank < 1 ||
        !dim_equal(value_dim(x, -1), value_dim(node->outputs[0], -1)))
        return false;
    switch (node->op) {
    case OP_GATHER:
    case OP_GATHER_ND:
        return gathers_rows(node, x->rank);
    case OP_SLICE:
        return slice_analyze(node).steps[x->rank - 1] == 1;
    case OP_TRANSPOSE:
        return transpose_permutation(node, order) == x->rank && order[x->rank - 1] == x->rank - 1;
    case OP_CAST:
        return dtype_is_float(x->dtype);
    default:
        return node->op == OP_IDENTITY || op_has(node->op, TRAIT_RESHAPES);
    }
}

const struct node *row_source(const struct value *x)
{
    for (int step = 0; step < MAX_STEPS && x->producer && moves_rows(x->producer); step++)
        x = node_input(x->producer, 0);
    return x->producer && x->producer->outputs[0] == x ? x->producer : NULL;
}

static bool is_vector(const struct value *value, uint64_t channels)
{
    struct tensor *tensor = value ? value_tensor(value) : NULL;
    return tensor && tensor->rank && (uint64_t)tensor->count == channels &&
           tensor->dims[tensor->rank - 1] == tensor->count && dtype_is_float(tensor->dtype) &&
           !tensor->sparse && tensor_open(value->graph->model, tensor);
}

static float *load_vector(struct arena *arena, const struct tensor *tensor)
{
    const uint8_t *bytes = tensor_load(tensor, arena);
    float *numbers = NEW(arena, float, (size_t)tensor->count);
    for (size_t i = 0; i < (size_t)tensor->count; i++) {
        double number = dtype_load_real(tensor->dtype, bytes + i * dtype_bits(tensor->dtype) / 8);
        numbers[i] = fabs(number) > dtype_largest(DTYPE_F32) ? INFINITY : (float)number;
    }
    return numbers;
}

/* The inputs by which a node scales each channel, and then shifts it. Either may be NULL. */
struct affine {
    struct use *gain, *shift;
};

static struct use *slot(const struct node *node, size_t index)
{
    return node_input(node, index) ? &node->inputs[index] : NULL;
}

static struct use *vector_operand(const struct node *node, uint64_t channels)
{
    for (size_t i = 0; i < 2; i++)
        if (is_vector(node_input(node, i), channels))
            return slot(node, i);
    return NULL;
}

static struct affine affine_of(const struct node *node, uint64_t channels)
{
    switch (node->op) {
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
    case OP_SIMPLIFIED_NORM:
        return (struct affine){slot(node, 1), slot(node, 2)};
    case OP_MS_SKIP_NORM:
        return (struct affine){slot(node, 2), slot(node, 3)};
    case OP_MS_SKIP_SIMPLIFIED_NORM:
        return (struct affine){slot(node, 2), NULL};
    case OP_MS_EMBED_NORM:
        return (struct affine){slot(node, 5), slot(node, 6)};
    case OP_MUL:
        return (struct affine){vector_operand(node, channels), NULL};
    case OP_ADD:
        return (struct affine){NULL, vector_operand(node, channels)};
    default:
        return (struct affine){0};
    }
}

static bool is_constant(struct affine affine, uint64_t channels)
{
    return affine.gain && is_vector(affine.gain->value, channels) &&
           (!affine.shift || is_vector(affine.shift->value, channels));
}

void guess_magnitudes(struct model *model, const struct value *x, uint64_t channels, float *sizes)
{
    const struct node *node = row_source(x);
    struct affine affine = node ? affine_of(node, channels) : (struct affine){0};
    if (node && node->op == OP_ADD && affine.shift) {
        node = value_made_by(node_other_input(node, affine.shift->value), OP_MUL);
        affine.gain = node ? vector_operand(node, channels) : NULL;
    }
    if (!is_constant(affine, channels))
        return;
    struct arena_mark mark = arena_mark(model->scratch);
    const float *gain = load_vector(model->scratch, affine.gain->value->tensor);
    const float *shift =
        affine.shift ? load_vector(model->scratch, affine.shift->value->tensor) : NULL;
    for (uint64_t i = 0; i < channels; i++)
        sizes[i] = fmaxf(sizes[i], REACH * fabsf(gain[i]) + (shift ? fabsf(shift[i]) : 0));
    arena_rewind(model->scratch, mark);
}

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
    FOR_EACH_USE (use, value)
        if (!use->node || !op_has(use->node->op, TRAIT_MEASURES))
            reads += use->node == reader ? 1 : 2;
    return reads == 1 && !value->pinned;
}

static bool absorb_in_product(struct absorption *a, const struct site *site)
{
    const struct product *p = &site->product;
    if (site->weight->site_count != 1 || site->weight->survey.matrix.outputs != a->channels ||
        p->swaps_result || p->new_axes != 1 || (p->bias && !is_vector(p->bias, a->channels)))
        return false;
    if (p->bias)
        a->constants[a->count++] = slot(site->node, 2);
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
    if (is_sum || is_constant(affine, a->channels)) {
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
