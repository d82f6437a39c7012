/* The values that the samples show to be too large for float16. */
#include <math.h>

#include "optimizer/passes/precision/float16/float16.h"
#include "optimizer/passes/precision/statistics.h"

/* Other inputs will go further than the samples did. */
#define SAFE_PEAK (LARGEST_HALF / 2)

/* The memory has the ranges by a value's id, and under this key the first id that was not asked. */
static const char UNASKED = 0;

static void ask(struct context *context, struct value *value)
{
    float ends[2];
    if (!is_wide(value) || value->tensor || !value->uses ||
        !statistics_range(context, PROBE_RANGE, value, ends) ||
        fmaxf(-ends[0], ends[1]) <= SAFE_PEAK)
        return;
    table_set(context->memory, &value->id, sizeof value->id,
              arena_copy(context->model->arena, ends, 1, sizeof ends));
}

void ask_for_ranges(struct context *context)
{
    if (!has_samples(context))
        return;
    struct arena *arena = context->memory->arena = context->model->arena;
    table_set(context->memory, &UNASKED, sizeof UNASKED,
              arena_copy(arena, &context->model->value_ids, 1, sizeof(uint32_t)));
    FOR_EACH_GRAPH (graph, context->model) {
        for (size_t i = 0; i < graph->inputs.count; i++)
            ask(context, graph->inputs.items[i].value);
        FOR_EACH_NODE (node, graph) {
            trap_poll(context->model->trap);
            for (size_t i = 0; i < node->output_count; i++)
                ask(context, node->outputs[i]);
        }
    }
}

/* 0 if it is safe. A mask's fill does no harm where it is raised to the floor. */
static float excess_of(const struct halver *h, const struct value *value, bool takes_floor)
{
    const float *ends = value ? table_get(h->context->memory, &value->id, sizeof value->id) : NULL;
    if (!ends)
        return 0;
    float extreme = takes_floor || ends[1] > -ends[0] ? ends[1] : ends[0];
    return fabsf(extreme) > SAFE_PEAK ? extreme : 0;
}

static bool is_large(const struct halver *h, const struct value *value, bool takes_floor)
{
    return value && (plan_of(h, value)->may_overflow || excess_of(h, value, takes_floor) != 0);
}

bool value_overflows(const struct halver *h, const struct value *value)
{
    return is_large(h, value, value_takes_floor(h, value));
}

static bool reads_large(const struct halver *h, const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_large(h, node_input(node, i), input_takes_floor(h, node, i)))
            return true;
    return false;
}

static bool makes_large(const struct halver *h, const struct node *node)
{
    return value_overflows(h, node_output(node, 0));
}

static void suspect(const struct halver *h, const struct value *value, uint32_t unasked)
{
    if (is_wide(value) && !value->tensor && value->id >= unasked)
        plan_of(h, value)->may_overflow = true;
}

void spread_overflows(const struct halver *h)
{
    const uint32_t *unasked = table_get(h->context->memory, &UNASKED, sizeof UNASKED);
    if (!unasked)
        return;
    for (size_t i = 0; i < h->steps.count; i++) {
        const struct step *step = &h->steps.items[i];
        if (!step->is_contraction && reads_large(h, step->node))
            suspect(h, node_output(step->node, 0), *unasked);
    }
    for (size_t i = h->steps.count; i--;) {
        const struct step *step = &h->steps.items[i];
        bool spreads = !step->is_contraction && makes_large(h, step->node);
        for (size_t j = 0; spreads && j < step->node->input_count; j++)
            suspect(h, node_input(step->node, j), *unasked);
    }
}

bool meets_overflow(const struct halver *h, const struct node *node, struct reason *why)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        float excess = excess_of(h, output, value_takes_floor(h, output));
        if (excess != 0)
            return !decline(why, WHY_TYPE,
                            "%s reaches %.3g on the samples, and float16 ends at 65504",
                            value_label(output), excess);
    }
    return makes_large(h, node) || reads_large(h, node);
}
