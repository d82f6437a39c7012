/* Finds the nodes that have a weight to quantize, and the reasons to leave one in float. */
#include <inttypes.h>
#include <math.h>

#include "optimizer/io/elements.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/rebuild.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/weights/formats.h"
#include "optimizer/weights/rearrange.h"

/* The sum of more products of two bytes may overflow 32 bits. */
#define MOST_INPUTS 65536

/* A table of positions is small beside that of the words, and is not worth its drift. */
#define LEAST_TABLE ((int64_t)1 << 16)
#define HUGE_TABLE ((int64_t)1 << 24)
#define TABLE_SHARE 8

/* Beside a mask's fill, the rest of a row would be lost. */
#define TABLE_PEAK 1000.0F
#define MATRIX_PEAK 1e30F

struct listing {
    struct quantizer *q;
    int64_t largest_table;
};

void site_decline(const struct quantizer *q, struct site *site, const struct reason *why)
{
    site->why = arena_copy(q->arena, why, 1, sizeof *why);
}

static bool check_constant(struct value *shown, struct value *source, struct reason *why)
{
    if (!source->tensor)
        return decline(why, WHY_TYPE, "%s is quantized already", value_label(shown));
    if (!value_tensor(source))
        return decline(why, WHY_CONSTANT,
                       "%s is also an input; freeze_initializers would lift that",
                       value_label(source));
    if (value_is_unsent(source))
        return decline_unsent(why, source);
    if (source->dtype != DTYPE_F32 && source->dtype != DTYPE_F16)
        return decline(why, WHY_TYPE, "%s is %s, need float32 or float16", value_label(source),
                       dtype_name(source->dtype));
    struct tensor *tensor = source->tensor;
    if (tensor->sparse || !tensor->count || !tensor_open(source->graph->model, tensor) ||
        blob_depth(&tensor->data) > RECIPE_MAX_DEPTH)
        return decline(why, WHY_CONSTANT, "%s is stored in a form that cannot be converted",
                       value_label(source));
    return true;
}

/* Sites that read a constant alike share what is made of it. */
static struct weight *weight_of(struct quantizer *q, struct value *source, struct matrix m,
                                bool is_filter)
{
    const uint64_t key[] = {source->id, m.inputs, m.is_by_output, is_filter};
    struct weight *weight = table_get(&q->weights, key, sizeof key);
    if (!weight) {
        struct blob data = source->tensor->data;
        m.floats = source->dtype == DTYPE_F16 ? blob_unhalve(q->arena, data) : data;
        weight = NEW(q->arena, struct weight, 1);
        *weight = (struct weight){.source = source, .survey.matrix = m};
        table_set(&q->weights, arena_copy(q->arena, key, 1, sizeof key), sizeof key, weight);
    }
    weight->site_count++;
    return weight;
}

static bool check_inputs(uint64_t inputs, struct reason *why)
{
    return inputs <= MOST_INPUTS ||
           decline(why, WHY_SHAPE, "each output sums %" PRIu64 " products, need at most %d", inputs,
                   MOST_INPUTS);
}

/* A plan's sites must not depend on its precisions. */
static bool may_gain(const struct context *context, uint64_t inputs, uint64_t outputs,
                     struct reason *why)
{
    enum precision precision =
        follows_plan(context) ? PRECISION_INT8_BLOCKS : owner_of(context, SITE_PRODUCT);
    return check_gain(precision, inputs, outputs, why);
}

static bool check_operand(const struct value *operand, const struct value *weight,
                          struct reason *why)
{
    return !operand || !operand->dtype || operand->dtype == weight->dtype ||
           decline(why, WHY_TYPE, "%s is %s, and its weight is %s", value_label(operand),
                   dtype_name(operand->dtype), dtype_name(weight->dtype));
}

static bool read_product(struct quantizer *q, struct site *site, struct reason *why)
{
    struct product *p = &site->product;
    if (!product_read(site->node, p, why))
        return false;
    bool is_transposed = false;
    struct value *source = constant_behind(p->weight, &is_transposed);
    if (!check_constant(p->weight, source, why) || !check_operand(p->input, p->weight, why) ||
        !check_operand(p->bias, p->weight, why))
        return false;
    const struct tensor *tensor = source->tensor;
    struct matrix m = {.is_by_output = p->is_by_output != is_transposed};
    size_t last_axes = (size_t)(m.is_by_output ? p->summed_axes : p->new_axes);
    int64_t columns = dims_product(tensor->dims + tensor->rank - last_axes, last_axes);
    m.inputs = (uint64_t)(m.is_by_output ? columns : tensor->count / columns);
    m.outputs = (uint64_t)tensor->count / m.inputs;
    if (!may_gain(q->context, m.inputs, m.outputs, why) || !check_inputs(m.inputs, why))
        return false;
    value_refine(p->input, p->weight->dtype, shape_of_rank(RANK_UNKNOWN));
    site->weight = weight_of(q, source, m, false);
    site->weight->has_wide_product |= p->weight->dtype == DTYPE_F32;
    return true;
}

static bool read_convolution(struct quantizer *q, struct site *site, struct reason *why)
{
    struct value *filter = node_input(site->node, 1);
    struct value *bias = node_input(site->node, 2);
    if (!(filter->tensor || is_dequantized(filter)) || filter->rank < 3 || (bias && !bias->tensor))
        return decline_weightless(site->node, why);
    const struct tensor *tensor = check_constant(filter, filter, why) ? filter->tensor : NULL;
    if (!tensor || (bias && !check_constant(bias, bias, why)))
        return false;
    struct matrix m = {.outputs = (uint64_t)tensor->dims[0], .is_by_output = true};
    m.inputs = (uint64_t)tensor->count / m.outputs;
    if (filter->dtype != DTYPE_F32 ||
        (bias && (bias->dtype != DTYPE_F32 || bias->tensor->count != tensor->dims[0])))
        return decline(why, WHY_TYPE, "a convolution needs float32, and one bias for each output");
    if (!check_inputs(m.inputs, why))
        return false;
    site->weight = weight_of(q, filter, m, true);
    return true;
}

static bool read_lookup(struct quantizer *q, struct site *site, struct reason *why)
{
    struct value *table = node_input(site->node, 0);
    if (!check_constant(table, table, why))
        return false;
    const int64_t *dims = table->tensor->dims;
    struct matrix m = {
        .inputs = (uint64_t)dims[1], .outputs = (uint64_t)dims[0], .is_by_output = true};
    site->weight = weight_of(q, table, m, false);
    site->weight->is_table = true;
    return true;
}

/* How many numbers the constant has in which the node looks rows up. 0 if there is none. */
static int64_t table_size(const struct node *node)
{
    const struct value *table = node->op == OP_GATHER ? node_input(node, 0) : NULL;
    if (table && table->producer && table->producer->op == OP_RESHAPE)
        table = node_input(table->producer, 0);
    return table && table->tensor && axis_within(node_int(node, "axis", 0), table->rank) == 0
               ? table->tensor->count
               : 0;
}

static bool is_large_lookup(const struct listing *listing, const struct node *node)
{
    int64_t size = table_size(node);
    const struct value *table = node_input(node, 0);
    return size >= LEAST_TABLE && table->tensor && table->rank == 2 &&
           table->tensor->dims[1] >= LEAST_SIDE / 2 && dtype_is_float(table->dtype) &&
           (size >= HUGE_TABLE || size >= listing->largest_table / TABLE_SHARE);
}

/* Such as a recurrent layer, a function's call, or an attention that keeps its projections. */
static bool holds_weights(const struct node *node)
{
    for (size_t i = 0; node->op == OP_UNKNOWN && i < node->input_count; i++) {
        const struct value *input = node_input(node, i);
        if (input && input->tensor && input->rank >= 2 && dtype_is_float(input->dtype) &&
            input->tensor->count >= LEAST_NUMBERS)
            return true;
    }
    const struct value *weight = node_input(node, node->op == OP_MS_EMBED_NORM ? 2 : 1);
    bool may_hold = op_rows[node->op].half.kind == HALF_KIND_CONTRACTS
                        ? !op_has(node->op, TRAIT_ATTENDS) || node->op == OP_MS_ATTENTION
                        : node->op == OP_MS_EMBED_NORM;
    return may_hold && weight && weight->tensor && dtype_is_float(weight->dtype);
}

static bool read_site(struct quantizer *q, struct site *site, struct reason *why)
{
    enum op op = site->node->op;
    if (site->kind == SITE_LOOKUP)
        return read_lookup(q, site, why);
    if (site->kind == SITE_CONVOLUTION)
        return read_convolution(q, site, why);
    return op_has(op, TRAIT_PRODUCT)
               ? read_product(q, site, why)
               : decline(why, WHY_UNEXPECTED_OP,
                         "the weights inside this %.100s have no quantized form", site->node->type);
}

static void list_site(struct context *context, struct node *node, void *data)
{
    struct listing *listing = data;
    struct quantizer *q = listing->q;
    bool is_kept = keep_has(&q->keep, node);
    bool is_lookup = is_large_lookup(listing, node);
    const struct value *result = node_output(node, 0);
    bool is_product = op_has(node->op, TRAIT_PRODUCT) && result &&
                      (!result->dtype || dtype_is_float(result->dtype));
    if (!result || !(is_lookup || is_product || node->op == OP_CONV || holds_weights(node)))
        return;
    struct site *site = NEW(q->arena, struct site, 1);
    site->node = node;
    site->kind = is_lookup ? SITE_LOOKUP : node->op == OP_CONV ? SITE_CONVOLUTION : SITE_PRODUCT;
    site->owner = owner_of(context, site->kind);
    struct reason why = {0};
    if (is_kept ? !decline(&why, WHY_KEPT, "quantize_keep names it") : !read_site(q, site, &why))
        site_decline(q, site, &why);
    *LIST_PUSH(q->arena, &q->sites) = site;
    notes_of(q, result)->maker = site;
}

static void look_ahead(struct context *context, struct node *node, void *data)
{
    struct listing *listing = data;
    if (table_size(node) > listing->largest_table)
        listing->largest_table = table_size(node);
    if (!attention_has_projections(context, node) || keep_has(&listing->q->keep, node))
        return;
    const int64_t *dims = node_input(node, 1)->tensor->dims;
    struct reason unused;
    if (may_gain(context, (uint64_t)dims[0], (uint64_t)dims[1] / OPERAND_COUNT, &unused))
        open_attention(context, node);
}

void sites_list(struct quantizer *q)
{
    struct listing listing = {.q = q};
    context_visit(q->context, look_ahead, &listing);
    q->values = NEW(q->arena, struct value_notes, q->context->model->value_ids);
    context_visit(q->context, list_site, &listing);
    if (follows_plan(q->context)) {
        planned_assign(q);
        return;
    }
    for (size_t i = 0; i < q->sites.count; i++) {
        struct site *site = q->sites.items[i];
        struct reason why = {0};
        trap_poll(q->arena->trap);
        if (!site->why && !choose_precision(q, site, &why))
            site_decline(q, site, &why);
    }
}

/* The runtime takes a filter's places one after another, each with all its channels. */
static struct survey *survey_of(struct quantizer *q, const struct site *site)
{
    struct survey *survey = &site->weight->survey;
    const struct group *group = group_of(site->weight);
    struct matrix *m = &survey->matrix;
    m->input_factors =
        group && group->factors ? group->factors : inverses_of(q->arena, NULL, m->inputs);
    if (site->kind == SITE_CONVOLUTION) {
        size_t channels = (size_t)site->weight->source->tensor->dims[1];
        m->floats =
            blob_transpose_each(q->arena, m->floats, channels, m->inputs / channels, sizeof(float));
    }
    return survey;
}

static bool check_peaks(const struct site *site, struct reason *why)
{
    const struct survey *survey = &site->weight->survey;
    const char *name = value_label(site->weight->source);
    for (uint64_t i = 0; i < survey->matrix.outputs; i++) {
        if (!isfinite(survey->peaks[i]))
            return decline(why, WHY_CONSTANT, "%s holds a NaN or an infinity", name);
        if (survey->peaks[i] > (site->kind == SITE_LOOKUP ? TABLE_PEAK : MATRIX_PEAK))
            return decline(why, WHY_CONSTANT, "%s holds numbers as large as a mask's", name);
    }
    return true;
}

void sites_measure(struct quantizer *q)
{
    LIST(struct survey *) surveys = {0};
    for (size_t i = 0; i < q->sites.count; i++) {
        const struct site *site = q->sites.items[i];
        struct weight *weight = site->why ? NULL : site->weight;
        if (weight && !weight->is_surveyed)
            *LIST_PUSH(q->arena, &surveys) = survey_of(q, site);
        if (!weight)
            continue;
        weight->is_surveyed = true;
        weight->survey.pairs |= site->kind != SITE_LOOKUP && site->precision >= PRECISION_INT8;
        weight->has_byte_blocks |=
            site->kind == SITE_PRODUCT && site->precision == PRECISION_INT8_BLOCKS;
    }
    surveys_run(q->arena, surveys.items, surveys.count, q->context->request);
    for (size_t i = 0; i < q->sites.count; i++) {
        struct site *site = q->sites.items[i];
        struct reason why = {0};
        trap_check(q->arena->trap, trap_status(q->arena->trap, &q->arena->trap->error));
        if (!site->why && site->weight && !check_peaks(site, &why))
            site_decline(q, site, &why);
    }
}
