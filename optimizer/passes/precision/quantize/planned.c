/*
 * The precisions of a plan. A site that it leaves in float still joins its group and its region,
 * and drops out only after the last question, so one set of statistics serves all plans.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "optimizer/passes/precision/quantize/planned.h"
#include "optimizer/passes/precision/quantize/quantize.h"

static const struct {
    char letter;
    enum precision precision;
} quantized[] = {{'t', PRECISION_INT8},
                 {'w', PRECISION_INT8},
                 {'b', PRECISION_INT8_BLOCKS},
                 {'n', PRECISION_INT4_BLOCKS},
                 {'s', PRECISION_STATIC}};

const char *precision_name(char letter)
{
#define X(own, name)                                                                               \
    if (letter == (own))                                                                           \
        return name;
    PRECISION_LETTERS(X)
#undef X
    return NULL;
}

static void list_choices(const struct quantizer *q, const struct site *site, char *choices)
{
    *choices++ = 'f';
    for (size_t i = 0; !site->why && i < COUNT_OF(quantized); i++) {
        struct reason unused;
        if (can_take(q->context, site, quantized[i].precision, &unused))
            *choices++ = quantized[i].letter;
    }
}

static bool take_letter(const struct quantizer *q, struct site *site, char letter,
                        struct reason *why)
{
    size_t i = 0;
    while (i < COUNT_OF(quantized) && quantized[i].letter != letter)
        i++;
    if (i == COUNT_OF(quantized) || !is_selected(q->context, quantized[i].precision))
        return decline(why, WHY_KEPT, "the plan keeps it in float");
    if (!can_take(q->context, site, quantized[i].precision, why))
        return false;
    site->owner = site->precision = quantized[i].precision;
    site->has_one_scale = letter == 'w';
    return true;
}

static void number_site(struct quantizer *q, struct site *site, char letter)
{
    struct planned_site *planned = LIST_PUSH(q->arena, &q->planned);
    const struct weight *weight = site->why ? NULL : site->weight;
    *planned = (struct planned_site){site, {.precision = letter}};
    site->node->site = (uint32_t)q->planned.count;
    list_choices(q, site, planned->report.choices);
    if (!weight)
        return;
    planned->report.inputs = weight->survey.matrix.inputs;
    planned->report.outputs = weight->survey.matrix.outputs;
    planned->report.input =
        site->kind == SITE_PRODUCT ? site->product.input->id : site->node->outputs[0]->id;
    planned->report.source = weight->source->id;
    planned->report.suffers_most = site->kind == SITE_PRODUCT && suffers_most(site);
    struct reason why = {0};
    if (!take_letter(q, site, letter, &why))
        site->spared = arena_copy(q->arena, &why, 1, sizeof why);
}

struct run {
    const char *rest;
    char letter;
    uint64_t left;
    bool is_endless;
};

static bool next_letter(struct run *run)
{
    if (!run->left && !run->is_endless) {
        if (!precision_name(*run->rest))
            return false;
        run->letter = *run->rest++;
        char *end = (char *)run->rest;
        run->left = *end >= '0' && *end <= '9' ? strtoull(run->rest, &end, 10) : 1;
        run->is_endless = !run->left;
        run->rest = end;
    }
    run->left -= !run->is_endless;
    return true;
}

static bool is_numbered(const struct site *site)
{
    return !site->why || site->why->code == WHY_KEPT;
}

void planned_assign(struct quantizer *q)
{
    const struct tuning_plan *plan = &q->context->options->plan;
    struct run run = {.rest = plan->text + plan->precisions_at};
    size_t count = 0;
    for (size_t i = 0; i < q->sites.count; i++) {
        trap_poll(q->arena->trap);
        count += is_numbered(q->sites.items[i]);
        if (is_numbered(q->sites.items[i]) && next_letter(&run))
            number_site(q, q->sites.items[i], run.letter);
    }
    if (q->planned.count < count || (next_letter(&run) && !run.is_endless))
        trap_raise(q->arena->trap, STATUS_INVALID_OPTION,
                   "\"plan\" has precisions for %s than this model's %zu sites; it is for another "
                   "model, or needs the other options of its search",
                   q->planned.count < count ? "fewer" : "more", count);
}

void planned_spare(struct quantizer *q)
{
    for (size_t i = 0; i < q->planned.count; i++) {
        struct site *site = q->planned.items[i].site;
        if (site->spared)
            site->why = site->spared;
    }
}

void planned_unname(struct model *model)
{
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph) {
            if (graph == model->graph || !node->site || !node_output(node, 0))
                continue;
            node->outputs[0]->name = NULL;
            model->changed = true;
        }
    }
}

static struct site_report describe(const struct planned_site *planned)
{
    static const char *const kinds[] = {
        [SITE_PRODUCT] = "product", [SITE_CONVOLUTION] = "convolution", [SITE_LOOKUP] = "lookup"};
    const struct site *site = planned->site;
    struct site_report report = planned->report;
    report.node = node_label(site->node);
    report.weight = site->weight ? site->weight->source->name : NULL;
    report.kind = kinds[site->kind];
    if (site->why)
        report.precision = 'f';
    return report;
}

void planned_report(struct model *model, struct report *report)
{
    const struct quantizer *q = model->quantizer;
    size_t count = q ? q->planned.count : 0;
    struct site_report *sites = NEW(model->arena, struct site_report, count);
    LIST(const char *) *values = arena_alloc(model->arena, count, sizeof *values);
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph)
            if (count && node->site && node_output(node, 0))
                *LIST_PUSH(model->arena, &values[node->site - 1]) = node->outputs[0]->name;
    for (size_t i = 0; i < count; i++) {
        sites[i] = describe(&q->planned.items[i]);
        sites[i].values = values[i].items;
        sites[i].value_count = values[i].count;
    }
    report->sites = sites;
    report->site_count = count;
}
