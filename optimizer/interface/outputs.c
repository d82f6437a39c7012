/* The option `outputs`. Inputs stay even if nothing reads them, so that callers' feeds still fit.
 */
#include <string.h>

#include "optimizer/interface/interface.h"
#include "optimizer/interface/wording.h"
#include "optimizer/ir/edit.h"

static _Noreturn void refuse_name(const struct graph *graph, const char *name)
{
    struct listing real = {0};
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        listing_add(&real, graph->declared_outputs.items[i].name);
    trap_raise(graph->model->trap, STATUS_INVALID_OPTION,
               "\"outputs\" names \"%.100s\", which is no output of the model; it has %s", name,
               listing_text(&real, graph->model->arena));
}

static struct table find_wanted(const struct graph *graph, const char *names)
{
    struct table real = {.arena = graph->model->arena};
    struct table wanted = {.arena = graph->model->arena};
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        table_set_text(&real, graph->declared_outputs.items[i].name, graph->outputs[i].value);
    for (const char *name = names; *name; name += strlen(name) + 1) {
        struct value *value = table_get_text(&real, name);
        if (!value)
            refuse_name(graph, name);
        table_set_text(&wanted, name, value);
    }
    return wanted;
}

void outputs_keep(struct model *model, struct report *report)
{
    if (!*report->options.outputs)
        return;
    struct graph *graph = model->graph;
    struct table wanted = find_wanted(graph, report->options.outputs);
    size_t kept = 0;
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        struct value *value = graph->outputs[i].value;
        trap_poll(model->trap);
        use_set(&graph->outputs[i], NULL);
        if (table_get_text(&wanted, graph->declared_outputs.items[i].name)) {
            use_set(&graph->outputs[kept], value);
            graph->declared_outputs.items[kept++] = graph->declared_outputs.items[i];
        } else {
            value_release(value);
        }
    }
    if (kept == graph->declared_outputs.count)
        report_note(report, model->arena, "outputs", "every output is named, so none is dropped");
    else
        model->changed = true;
    graph->declared_outputs.count = kept;
}
