#include "optimizer/passes/rows/reach.h"

#include "optimizer/passes/rows/passage.h"

enum { QUERY, KEY, VALUE };

const struct rows *reach_of(const struct reach *reach, const struct value *value)
{
    static const struct rows unknown = {.order = ORDER_NONE};
    return value && value->id < reach->value_count ? &reach->values[value->id] : &unknown;
}

static struct view view_of_tokens(const struct padding *p, struct dim width, enum order order)
{
    struct shape shape = {3, {p->batch, p->length, width}};
    struct view view = view_of(&shape);
    for (struct factor *f = view.factors; f < view.factors + view.count; f++)
        f->stride = f->axis > 1 ? dim_of(0) : f->axis ? dim_of(1) : p->stride;
    if (order == ORDER_LENGTH_FIRST)
        view_permute(&view, (const int[]){1, 0, 2}, 3);
    return view;
}

static bool first_view(const struct padding *p, const struct value *value, struct view *view)
{
    enum order order = ORDER_BATCH_FIRST;
    while (order != ORDER_NONE && !padding_has_tokens(p, value, order))
        order++;
    *view = view_of_tokens(p, value_dim(value, 2), order);
    return value->rank == 3 && order != ORDER_NONE;
}

static bool fill_last_axis(struct view *view, const struct value *result)
{
    struct shape shape = value_shape(result);
    return shape.rank == view->rank && view_drop_repeats(view, view->rank - 1) &&
           view_broadcast(view, &shape);
}

/* A past before the tokens makes their axis start earlier. */
static bool follow_concat(struct view *view, const struct node *node, size_t slot)
{
    int axis = axis_within(node_int(node, "axis", 0), view->rank);
    if (node->input_count != 2 || slot != 1 || axis < 0)
        return false;
    struct dim past = value_dim(node_input(node, 0), axis);
    for (struct factor *f = view->factors; f < view->factors + view->count; f++) {
        if (f->axis == axis) {
            bool is_alone = dim_equal(f->size, value_dim(node_input(node, 1), axis));
            f->size = dim_add(f->size, past);
            view->offset = dim_sub(view->offset, past);
            return is_alone && dim_is(f->stride, 1) && dim_is_known(view->offset);
        }
    }
    return false;
}

/* Whether all that it reads and gives is accounted for, but for its caches. */
static bool is_plain_attention(const struct node *node)
{
    const struct op_row *row = &op_rows[node->op];
    if (row->rows != ROWS_ATTENTION || !node_output(node, 0))
        return false;
    size_t inputs = node->op == OP_MS_ATTENTION ? row->bias_input + 1 : row->past_input + 2;
    for (size_t i = inputs; i < node->input_count; i++)
        if (node_input(node, i))
            return false;
    if (node->op == OP_MS_ATTENTION)
        return !node_input(node, row->past_input) && !node_output(node, 1);
    return node_input(node, KEY) && node_input(node, VALUE) && !node_output(node, 3);
}

/* From a view of an input to one of an output. False if the node mixes rows, or may. */
static bool follow(struct view *view, const struct node *node, size_t slot,
                   const struct value *output)
{
    struct shape shape = value_shape(output);
    enum passage passage = passage_of(node, slot);
    if (passage == PASSAGE_ELEMENTS)
        return view_broadcast(view, &shape);
    if (passage && fill_last_axis(view, output))
        return true;
    if (is_plain_attention(node))
        return slot == QUERY && output == node->outputs[0] && fill_last_axis(view, output);
    if (node->op == OP_CONCAT)
        return !passage && follow_concat(view, node, slot);
    return !passage && !slot && op_has(node->op, TRAIT_VIEW) && view_follow(view, output);
}

/* A product starts a view, as does an attention that has products inside. */
static bool start_view(const struct reach *reach, const struct node *node,
                       const struct value *output, struct view *view, uint32_t *root)
{
    if (!is_weight_product(node) && !(node->op == OP_MS_ATTENTION && is_plain_attention(node)))
        return false;
    const struct value *source = joined_source(node_input(node, 0));
    struct shape matrix = value_shape(node_input(node, 0));
    const struct value *start = source ? source : node_input(node, 0);
    const struct node *dequantizer = row_dequantizer(start);
    *root = (dequantizer ? node_input(dequantizer, 0) : start)->id;
    if (source)
        return first_view(reach->padding, source, view) && view_reshape(view, &matrix) &&
               fill_last_axis(view, output);
    return first_view(reach->padding, output, view);
}

static bool find_view(const struct reach *reach, struct node *node, const struct value *output,
                      struct view *view, uint32_t *root)
{
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const struct rows *from = reach_of(reach, node_input(node, slot));
        if (!from->view)
            continue;
        struct selection selection;
        *view = *from->view;
        *root = from->root;
        if (!(!slot && selection_read(node, &selection)) &&
            !use_ignores_padding(reach, node, slot) && follow(view, node, slot, output))
            return true;
    }
    return start_view(reach, node, output, view, root);
}

static void describe_layout(const struct padding *p, const struct value *value, struct rows *rows)
{
    const struct view *view = rows->view;
    struct shape shape = value_shape(value);
    struct shape at = padding_index(p, view, p->token);
    int *axes = rows->token_axes;
    axes[0] = axes[1] = -1;
    for (int axis = shape.rank; axis-- && dim_is(view->offset, 0);) {
        if (dim_equal(at.dims[axis], p->sequence) &&
            dim_equal(shape.dims[axis], p->lengths[FIT_BATCH]))
            axes[0] = axis;
        if (dim_equal(at.dims[axis], p->token) &&
            dim_equal(shape.dims[axis], p->lengths[FIT_LENGTH]))
            axes[1] = axis;
    }
    rows->order = ORDER_NONE;
    for (enum order order = ORDER_NONE; order--;) {
        struct view wanted = view_of_tokens(p, value_dim(value, -1), order);
        bool has_axes = shape.rank == 2 || (shape.rank == 3 && padding_has_tokens(p, value, order));
        if (has_axes && view_reshape(&wanted, &shape) && view_equal(&wanted, view))
            rows->order = order;
    }
}

/* Another sequence may have the same dims and a mask of its own, so its outputs are not padded. */
static void note_masked_root(struct reach *reach, const struct node *node)
{
    const struct rows *queries = reach_of(reach, node->outputs[0]);
    const struct rows *keys =
        node->op == OP_MS_ATTENTION ? queries : reach_of(reach, node_input(node, KEY));
    unsigned doubts = 0;
    if (queries->view && keys->view && queries->root == keys->root &&
        !reach->values[keys->root].is_masked)
        reach->values[keys->root].is_masked =
            attention_hides_padding(reach->padding, node, queries->view, keys->view, &doubts);
}

static bool is_ignored_output(const struct reach *reach, const struct value *value)
{
    return reach->ignores_padded_outputs && reach->values[reach_of(reach, value)->root].is_masked;
}

static bool reads_late_value(const struct reach *reach, const struct node *node, size_t first)
{
    struct subgraph_cursor cursor = {0};
    for (size_t slot = first; slot < node->input_count; slot++)
        if (reach_of(reach, node_input(node, slot))->is_late)
            return true;
    return node_next_subgraph(node, &cursor) != NULL;
}

static void find_views(struct reach *reach, struct node *node)
{
    bool is_late = reads_late_value(reach, node, 0);
    for (size_t i = 0; i < node->output_count; i++) {
        struct view view;
        if (!node->outputs[i])
            continue;
        struct rows *rows = &reach->values[node->outputs[i]->id];
        rows->order = ORDER_NONE;
        if (find_view(reach, node, node->outputs[i], &view, &rows->root)) {
            rows->view = arena_copy(node->graph->model->scratch, &view, 1, sizeof view);
            describe_layout(reach->padding, node->outputs[i], rows);
        }
        rows->is_late = is_late || rows->view;
    }
    if (reach->ignores_padded_outputs && is_plain_attention(node))
        note_masked_root(reach, node);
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
        struct view view = *reach_of(reach, node_input(node, slot))->view;
        const struct view *own = reach_of(reach, output)->view;
        if (!own || !follow(&view, node, slot, output) || !view_equal(&view, own) ||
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
