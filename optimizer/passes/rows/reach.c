#include "optimizer/passes/rows/reach.h"

#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/views.h"

const struct rows *reach_of(const struct reach *reach, const struct value *value)
{
    static const struct rows unknown = {.order = ORDER_NONE};
    return value && value->id < reach->value_count ? &reach->values[value->id] : &unknown;
}

static bool is_ignored_output(const struct reach *reach, const struct value *value)
{
    return reach->ignores_padded_outputs && reach->values[reach_of(reach, value)->root].is_masked;
}

/* What is found about one value's uses. It counts only if all of them leave the value free. */
struct verdict {
    const struct use *reader;
    bool reaches_cache, fears_zeros, has_hidden_keys;
    unsigned doubts;
    size_t selections;
};

/* Zeros that go into it are harmless, and may come out again. */
static bool keeps_zeros(const struct node *node)
{
    enum rows_kind rows = op_rows[node->op].rows;
    return op_has(node->op, TRAIT_VIEW | TRAIT_CASTS) || rows == ROWS_PLACED ||
           (rows == ROWS_OF_ONE && op_has(node->op, TRAIT_BOUNDED)) || node->op == OP_CONCAT ||
           node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL || node->op == OP_NEG;
}

static bool passes_on(const struct reach *reach, const struct value *output, struct verdict *v)
{
    const struct rows *rows = reach_of(reach, output);
    v->reader = rows->reader ? rows->reader : v->reader;
    v->reaches_cache |= rows->reaches_cache;
    v->fears_zeros |= rows->fears_zeros || !keeps_zeros(output->producer);
    return rows->is_free;
}

static bool caches_are_unread(const struct reach *reach, const struct node *node, size_t slot,
                              struct verdict *v)
{
    const struct value *present = node_output(node, slot);
    if (!present)
        return true;
    FOR_EACH_USE (use, present) {
        if (use->node || use->graph != node->graph ||
            !is_ignored_output(reach, node_input(node, slot))) {
            v->reader = use;
            return false;
        }
        v->reaches_cache = true;
    }
    return !present->pinned;
}

static bool keys_are_hidden(const struct reach *reach, const struct node *node, size_t slot,
                            struct verdict *v)
{
    const struct view *queries = reach_of(reach, node_input(node, QUERY))->view;
    /* While padded queries are read, too little is saved. */
    const struct rows *result = reach_of(reach, node->outputs[0]);
    if (result->view && !result->is_free) {
        v->reader = result->reader;
        return false;
    }
    v->has_hidden_keys = true;
    return caches_are_unread(reach, node, slot, v) &&
           attention_hides_padding(reach->padding, node, queries,
                                   reach_of(reach, node_input(node, slot))->view, &v->doubts);
}

/* The rows that it picks are known before any is dropped. */
static bool selects_early(struct reach *reach, struct node *node)
{
    struct selection selection;
    enum order order = reach_of(reach, node_input(node, 0))->order;
    if (order == ORDER_NONE || !selection_read(node, &selection) ||
        reads_late_value(reach, selection.node, 1) ||
        (order == ORDER_BATCH_FIRST ? selection.axes == 1 : selection.axes != 1))
        return false;
    *LIST_PUSH(node->graph->model->scratch, &reach->selections) = selection;
    return true;
}

static bool rows_pass_on(const struct reach *reach, const struct node *node, size_t slot,
                         struct verdict *v)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (!output || (!output->uses && !output->pinned) || (i && is_plain_attention(node)))
            continue;
        struct view view = *reach->values[node_input(node, slot)->id].view;
        const struct view *own = reach_of(reach, output)->view;
        if (!own || !follow_tokens(&view, node, slot, output) || !view_equal(&view, own) ||
            !passes_on(reach, output, v))
            return false;
    }
    return true;
}

static bool leaves_free(struct reach *reach, const struct use *use, struct verdict *v)
{
    struct node *node = use->node;
    v->reader = use;
    if (use_graph(use) != use->value->graph)
        return false;
    if (!node) {
        const int *axes = reach_of(reach, use->value)->token_axes;
        v->reaches_cache |= axes[0] < 0 || axes[1] < 0;
        return is_ignored_output(reach, use->value) && dtype_is_float(use->value->dtype);
    }
    size_t slot = (size_t)(use - node->inputs);
    if (use_ignores_padding(reach, node, slot) || (!slot && selects_early(reach, node)))
        return true;
    if (!is_plain_attention(node))
        return rows_pass_on(reach, node, slot, v);
    if (node->op == OP_MS_ATTENTION)
        return !slot && rows_pass_on(reach, node, slot, v) &&
               reach_of(reach, node->outputs[0])->is_from_hidden;
    if (slot == QUERY)
        return rows_pass_on(reach, node, slot, v);
    return slot <= VALUE && keys_are_hidden(reach, node, slot, v);
}

static void judge(struct reach *reach, const struct value *value)
{
    struct rows *rows = &reach->values[value->id];
    struct verdict v = {.selections = reach->selections.count};
    rows->is_free = !value->pinned;
    for (const struct use *use = value->uses; use && rows->is_free; use = use->next)
        rows->is_free = leaves_free(reach, use, &v);
    if (!rows->is_free) {
        rows->reader = v.reader;
        reach->selections.count = v.selections;
        return;
    }
    rows->reaches_cache = v.reaches_cache;
    rows->fears_zeros = v.fears_zeros;
    rows->is_from_hidden =
        value->producer->op == OP_MS_ATTENTION &&
        attention_hides_padding(reach->padding, value->producer, rows->view, rows->view, &v.doubts);
    v.has_hidden_keys |= rows->is_from_hidden;
    reach->doubts |= v.doubts;
    reach->has_hidden_keys |= v.has_hidden_keys;
}

void reach_find(struct reach *reach)
{
    struct model *model = reach->context->model;
    reach->value_count = model->value_ids;
    reach->values = NEW(model->scratch, struct rows, model->value_ids);
    FOR_EACH_NODE (node, model->graph) {
        trap_poll(model->trap);
        find_views(reach, node);
    }
    for (const struct node *node = model->graph->last; node; node = node->previous) {
        trap_poll(model->trap);
        for (size_t i = 0; i < node->output_count; i++)
            if (reach_of(reach, node->outputs[i])->view)
                judge(reach, node->outputs[i]);
    }
}
