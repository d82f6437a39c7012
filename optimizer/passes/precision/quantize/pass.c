/* The four passes that quantize. */
#include "optimizer/rewrite/pass.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/simplify/repeats.h"

static void prepare(struct context *context)
{
    struct model *model = context->model;
    if (model->quantizer)
        return;
    struct quantizer *q = model->quantizer = NEW(model->arena, struct quantizer, 1);
    q->context = context;
    q->arena = q->weights.arena = q->entries.arena = model->arena;
    q->keep.option = "quantize_keep";
    q->keep.list = context->options->quantize_keep;
    sites_list(q);
    if (is_selected(context, PRECISION_STATIC))
        region_plan(q);
    smoothing_plan(q);
    planned_spare(q);
}

static struct value *build_rows(struct quantizer *q, struct builder *b, struct site *site)
{
    if (site->precision == PRECISION_INT8)
        return build_dynamic_product(q, b, site);
    return site->precision == PRECISION_STATIC ? build_static_product(q, b, site)
                                               : build_block_product(q, b, site);
}

static void rewrite(struct quantizer *q, struct site *site)
{
    struct builder b = builder_at(q->context, site->node);
    struct value *old = site->node->outputs[0];
    b.site = site->node->site;
    dims_enter(b.graph->model->dims, b.graph, false);
    if (site->kind == SITE_LOOKUP)
        builder_rewrite(&b, old, build_lookup(q, &b, site));
    else if (site->kind == SITE_PRODUCT)
        builder_rewrite(&b, old, product_leave(&b, site, build_rows(q, &b, site)));
    else
        region_rewrite(q, &b, site);
}

static void measure(struct quantizer *q)
{
    q->is_measured = true;
    keep_report_unmatched(&q->keep, q->context);
    sites_measure(q);
    region_make_room_for_biases(q);
    absorb_smoothing(q);
}

static bool is_last_pass(const struct context *context)
{
    for (enum precision each = 0; each < PRECISION_COUNT; each++)
        if (is_selected(context, each) && pass_of(each) > context->pass)
            return false;
    return true;
}

static void run(struct context *context)
{
    struct quantizer *q = context->model->quantizer;
    q->context = context;
    if (!q->is_measured)
        measure(q);
    bool has_sites = false;
    for (size_t i = 0; i < q->sites.count; i++) {
        struct site *site = q->sites.items[i];
        trap_poll(context->model->trap);
        if (site->node->dead || pass_of(site->owner) != context->pass)
            continue;
        has_sites = true;
        if (site->why)
            context_note(context, site->node, site->node, site->why);
        else
            rewrite(q, site);
    }
    struct reason why = {0};
    if (!has_sites && !decline(&why, WHY_NO_GAIN, "the model has no float weight left for it"))
        context_remark(context, &why);
    /* Merging any sooner would take values away from the sites of a later pass. */
    q->has_rewritten |= context->rewrites > 0;
    if (q->has_rewritten && is_last_pass(context))
        merge_new_repeats(context);
}

#define QUANTIZING(pass_name)                                                                      \
    .info.name = (pass_name), .info.lossy = true, .info.quantizes = true,                          \
    .info.default_on = ON_NONE, .stage = STAGE_PRECISION, .prepare = prepare, .run = run

const struct pass int4_weights_pass = {
    QUANTIZING("int4_weights"),
    .info.summary = "Stores weights in blocks of 4 bits, and those that suffer most in 8.",
    .info.usable_on = ON_ALL & ~ON_ROCM,
    .info.operators = "com.microsoft.MatMulNBits DequantizeLinear",
};

const struct pass int8_weights_pass = {
    QUANTIZING("int8_weights"),
    .info.summary = "Stores weights in blocks of 8 bits.",
    .info.usable_on = ON_ALL & ~ON_ROCM,
    .info.operators = "com.microsoft.MatMulNBits DequantizeLinear",
};

const struct pass int8_pass = {
    QUANTIZING("int8"),
    .info.summary = "Stores weights in 8 bits, and quantizes each token as the model runs.",
    .info.usable_on = ON_ALL & ~ON_GPU,
    .info.operators = "com.microsoft.MatMulIntegerToFloat MatMulInteger",
};

const struct pass int8_static_pass = {
    QUANTIZING("int8_static"),
    .info.summary = "Rounds convolutions and products to 8 bits, with ranges from the samples.",
    .info.usable_on = ON_ALL & ~ON_GPU,
    .info.operators = "QuantizeLinear",
};
