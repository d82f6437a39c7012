/* The option float16_io: the model's own float32 inputs and outputs become float16 too. */
#include "optimizer/passes/precision/float16/float16.h"

static bool can_change(const struct halver *h, const struct value *value, struct reason *why)
{
    const struct value_plan *plan = plan_of(h, value);
    const char *cause = NULL;
    if (value->pinned || (value->is_input && value->tensor))
        cause = value->pinned ? "another part of the file names it" : "it has a default value";
    else if (value->is_input && plan->is_exact)
        cause = "it becomes an angle or an index, which needs every digit";
    else if (plan->hazard || value_overflows(h, value))
        cause = "its numbers may not fit float16";
    return !cause ||
           decline(why, WHY_TYPE, "%.100s stays float32, since %s", value_label(value), cause);
}

static void choose(struct halver *h, const struct value *value)
{
    struct reason why = {0};
    /* IR version 3 lists its weights among the inputs. */
    if (!is_wide(value) || (value->is_input && value_tensor(value)))
        return;
    plan_of(h, value)->is_half_port = can_change(h, value, &why);
    if (why.given)
        context_remark(h->context, &why);
}

void choose_ports(struct halver *h)
{
    const struct graph *graph = h->context->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        choose(h, graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        if (!graph->outputs[i].value->is_input)
            choose(h, graph->outputs[i].value);
}
