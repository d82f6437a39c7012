#include "optimizer/ir/validate.h"

#include "optimizer/ir/order.h"

static const char *use_fault(const struct use *use)
{
    const struct value *value = use->value;
    if (value->dead || (value->producer && value->producer->dead))
        return "reads a value that was removed";
    if (!value->producer && !value->is_input && !value->tensor)
        return "reads a value that nothing defines";
    if (!graph_encloses(value->graph, use_graph(use)))
        return "reads a value that is out of scope";
    if ((use->previous ? use->previous->next : value->uses) != use)
        return "is missing from the uses of an input";
    return NULL;
}

static const char *output_fault(const struct node *node, const struct value *output)
{
    if (output->dead || output->producer != node || output->graph != node->graph)
        return "has an output that is not its own";
    FOR_EACH_USE (use, output)
        if (use->value != output || use_graph(use)->dead || (use->node && use->node->dead))
            return "has an output with a stale use";
    return NULL;
}

static const char *node_fault(const struct node *node, const struct graph *graph)
{
    if (node->dead || node->graph != graph)
        return "is in the wrong graph";
    if (!op_takes_inputs(node->op, node->input_count))
        return "has the wrong number of inputs";
    const char *fault = NULL;
    for (size_t i = 0; i < node->input_count && !fault; i++) {
        if (node->inputs[i].value)
            fault = use_fault(&node->inputs[i]);
        else if (i < op_required_inputs(node->op, node->input_count))
            fault = "lacks a required input";
    }
    for (size_t i = 0; i < node->output_count && !fault; i++)
        fault = node->outputs[i] ? output_fault(node, node->outputs[i]) : NULL;
    return fault;
}

static void require_none(struct model *model, const char *after, const char *who, const char *fault)
{
    if (fault)
        trap_raise(model->trap, STATUS_INTERNAL, "a fault in onnxfuse: after %s, '%s' %s", after,
                   who, fault);
}

void model_validate(struct model *model, const char *after)
{
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph)
            require_none(model, after, node_label(node), node_fault(node, graph));
        for (size_t i = 0; i < graph->declared_outputs.count; i++) {
            const struct use *use = &graph->outputs[i];
            const char *name = graph->declared_outputs.items[i].name;
            require_none(model, after, name, use->value ? use_fault(use) : "has no value");
        }
        if (!graph_is_sorted(graph))
            require_none(model, after, node_label(graph->first), "is in an unsorted graph");
    }
}
