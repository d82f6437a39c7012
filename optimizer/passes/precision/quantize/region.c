/*
 * int8_static on convolutions. The runtime runs a node in integers if each input comes from a
 * DequantizeLinear and its result goes to a QuantizeLinear alone. So the joints between
 * convolutions get such pairs too, and the values stay bytes from the first to the last.
 */
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/precision/statistics.h"

/* A bias takes at most half of an int32, which leaves room for the sum. */
#define BIAS_REACH 0x1p30

/* The product of the least scales is still a normal float. */
#define LEAST_FILTER 1e-18F

/* How many of its inputs are data, if the runtime has an integer kernel for it. */
static size_t joint_inputs(const struct node *node)
{
    switch (node->op) {
    case OP_ADD:
    case OP_MUL:
    case OP_CONCAT:
    case OP_SIGMOID:
    case OP_LEAKY_RELU:
    case OP_GLOBAL_AVERAGE_POOL:
        return node->input_count;
    case OP_MAX_POOL:
        return !node_output(node, 1);
    case OP_AVERAGE_POOL:
        return !node_int(node, "ceil_mode", 0) && !node_attr(node, "dilations", ATTR_INTS);
    default:
        return 0;
    }
}

static bool is_clamp(const struct node *node)
{
    double least = 0;
    double greatest = 0;
    return node->op == OP_RELU ||
           (node->op == OP_CLIP && node_input(node, 1) && node_input(node, 2) &&
            value_scalar(node_input(node, 1), &least) && least == 0 &&
            value_scalar(node_input(node, 2), &greatest) && greatest > 0);
}

/* A grid that starts at zero does the work of a Relu behind the node. */
static struct value *result_of(const struct node *node)
{
    const struct node *reader = value_only_reader(node->outputs[0]);
    bool takes_clamp = reader && node->op != OP_MAX_POOL && reader->graph == node->graph &&
                       is_clamp(reader) && reader->outputs[0] && !node->outputs[0]->pinned;
    return takes_clamp ? reader->outputs[0] : node->outputs[0];
}

/* What follows the last product, such as a detector's boxes and scores, stays in float. */
static void mark_leads(const struct quantizer *q, const struct graph *graph)
{
    for (const struct node *node = graph->last; node; node = node->previous) {
        const struct value *result = node_output(node, 0);
        const struct site *site = result ? notes_of(q, result)->maker : NULL;
        bool leads = result && (notes_of(q, result)->leads_to_site ||
                                is_active(site, SITE_CONVOLUTION) || is_active(site, SITE_PRODUCT));
        for (size_t i = 0; leads && !op_has(node->op, TRAIT_MEASURES) && i < node->input_count; i++)
            if (node_input(node, i))
                notes_of(q, node_input(node, i))->leads_to_site = true;
    }
}

static const struct grid *ask_grid(struct quantizer *q, struct value *value)
{
    struct value_notes *notes = notes_of(q, value);
    float ends[2];
    if (!notes->was_asked && statistics_range(q->context, PROBE_CLIP, value, ends)) {
        struct grid grid = grid_between(ends[0], ends[1]);
        notes->grid = arena_copy(q->arena, &grid, 1, sizeof grid);
    }
    notes->was_asked = true;
    return notes->grid;
}

static bool is_joint(struct quantizer *q, const struct node *node)
{
    bool is =
        joint_inputs(node) && node->outputs[0] && notes_of(q, node->outputs[0])->leads_to_site;
    for (size_t i = 0; is && i < joint_inputs(node); i++)
        is = node_input(node, i) && notes_of(q, node_input(node, i))->is_in_region;
    return is && !keep_has(&q->keep, node);
}

static struct site *plan_joint(struct quantizer *q, struct node *node)
{
    struct value_notes *result = notes_of(q, result_of(node));
    if (node->op == OP_MAX_POOL) {
        result->grid = notes_of(q, node_input(node, 0))->grid;
        result->was_asked = true;
    }
    ask_grid(q, result_of(node));
    result->is_in_region = true;
    struct site *site = NEW(q->arena, struct site, 1);
    *site = (struct site){node, SITE_JOINT, PRECISION_STATIC, PRECISION_STATIC,
                          .result = result_of(node)};
    return site;
}

static void plan_convolution(struct quantizer *q, struct site *site)
{
    struct value *input = node_input(site->node, 0);
    site->result = result_of(site->node);
    bool has_input = ask_grid(q, input);
    bool has_result = ask_grid(q, site->result);
    notes_of(q, site->result)->is_in_region = true;
    struct reason why = {0};
    if (has_input && has_result)
        return;
    decline_unseen(&why, has_input ? site->result : input);
    site_decline(q, site, &why);
}

void region_plan(struct quantizer *q)
{
    q->sites.count = 0;
    FOR_EACH_GRAPH (graph, q->context->model) {
        mark_leads(q, graph);
        FOR_EACH_NODE (node, graph) {
            trap_poll(q->arena->trap);
            if (!node_output(node, 0))
                continue;
            struct site *site = notes_of(q, node->outputs[0])->maker;
            if (is_active(site, SITE_CONVOLUTION))
                plan_convolution(q, site);
            else if (is_joint(q, node))
                site = plan_joint(q, node);
            if (site)
                *LIST_PUSH(q->arena, &q->sites) = site;
        }
    }
}

static float input_step(const struct quantizer *q, const struct site *site)
{
    return notes_of(q, node_input(site->node, 0))->grid->step;
}

/* A filter that a BatchNormalization has all but switched off would overflow its bias. */
void region_make_room_for_biases(struct quantizer *q)
{
    struct arena *scratch = q->context->model->scratch;
    for (size_t i = 0; i < q->sites.count; i++) {
        struct site *site = q->sites.items[i];
        const struct value *bias = node_input(site->node, 2);
        if (!is_active(site, SITE_CONVOLUTION) || !bias)
            continue;
        struct arena_mark mark = arena_mark(scratch);
        const float *numbers = (const void *)tensor_load(bias->tensor, scratch);
        float *peaks = site->weight->survey.peaks;
        struct reason why = {0};
        for (int64_t j = 0; j < bias->tensor->count && !why.given; j++) {
            float peak = fabsf(numbers[j]) / input_step(q, site) * (float)(BYTE_REACH / BIAS_REACH);
            if (isfinite(peak))
                peaks[j] = fmaxf(peaks[j], fmaxf(peak, LEAST_FILTER));
            else
                decline(&why, WHY_CONSTANT, "%s holds a NaN or an infinity", value_label(bias));
        }
        if (why.given)
            site_decline(q, site, &why);
        arena_rewind(scratch, mark);
    }
}

static struct value *build_bias(const struct quantizer *q, struct builder *b,
                                const struct site *site)
{
    const struct tensor *bias = node_input(site->node, 2)->tensor;
    size_t count = (size_t)bias->count;
    const float *numbers = (const void *)tensor_load(bias, q->arena);
    float *scales = NEW(q->arena, float, count);
    int32_t *levels = NEW(q->arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        scales[i] = site->weight->survey.peaks[i] / BYTE_REACH * input_step(q, site);
        levels[i] = (int32_t)nearbyint((double)numbers[i] / scales[i]);
    }
    struct tensor *values = tensor_create(q->arena, DTYPE_I32, INTS(bias->count),
                                          blob_of_bytes(levels, count * sizeof *levels));
    struct codes codes = {build_tensor(b, values), build_vector(b, DTYPE_F32, scales, count)};
    return build_dequantized_weight(b, codes, 0);
}

static struct value *build_filter(const struct quantizer *q, struct builder *b,
                                  struct weight *weight)
{
    struct codes *codes = &weight->bytes;
    if (!is_made(codes->values) || !is_made(codes->scales)) {
        const struct tensor *tensor = weight->source->tensor;
        struct matrix m = weight->survey.matrix;
        m.floats = tensor->data;
        codes->values = build_byte_tensor(b, weight, m, tensor->dims, tensor->rank);
        codes->scales = build_floats(b, weight->source->graph, DTYPE_F32,
                                     byte_scales(q->arena, weight, 1), tensor->dims, 1);
    }
    return build_dequantized_weight(b, *codes, 0);
}

static bool is_rounded(const struct quantizer *q, const struct builder *b, const struct value *x)
{
    return notes_of(q, x)->is_in_region && value_made_by(x, OP_DEQUANTIZE) && x->graph == b->graph;
}

static struct value *rounded_input(struct quantizer *q, struct builder *b, struct value *x)
{
    if (is_rounded(q, b, x))
        return x;
    struct value **rounded = entry_of(q, b, x, ENTRY_ROUNDED);
    if (!is_made(*rounded))
        *rounded = build_rounded(b, x, *notes_of(q, x)->grid);
    return *rounded;
}

static struct node *stage_joint(const struct quantizer *q, struct builder *b,
                                const struct node *node)
{
    struct value **inputs = NEW(q->arena, struct value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = node_input(node, i);
        if (!is_rounded(q, b, inputs[i]))
            return NULL;
    }
    return stage_node(b, node->op, inputs, node->input_count);
}

static struct node *stage_convolution(struct quantizer *q, struct builder *b,
                                      const struct site *site)
{
    struct value *x = rounded_input(q, b, node_input(site->node, 0));
    struct value *filter = build_filter(q, b, site->weight);
    return STAGE(b, OP_CONV, x, filter, node_input(site->node, 2) ? build_bias(q, b, site) : NULL);
}

void region_rewrite(struct quantizer *q, struct builder *b, struct site *site)
{
    const struct grid *grid = notes_of(q, site->result)->grid;
    struct node *twin = !grid                      ? NULL
                        : site->kind == SITE_JOINT ? stage_joint(q, b, site->node)
                                                   : stage_convolution(q, b, site);
    if (!twin)
        return;
    stage_attrs_of(twin, site->node);
    builder_replace(b, site->result, build_rounded(b, stage_finish(twin), *grid));
    builder_commit(b);
    b->context->rewrites += site->kind == SITE_CONVOLUTION;
}
