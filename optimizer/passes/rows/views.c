#include "optimizer/passes/rows/views.h"

#include "optimizer/passes/rows/passage.h"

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

bool is_plain_attention(const struct node *node)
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

bool follow_tokens(struct view *view, const struct node *node, size_t slot,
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
    if (pads_nothing(node))
        return !slot;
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
            !use_ignores_padding(reach, node, slot) && follow_tokens(view, node, slot, output))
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

bool reads_late_value(const struct reach *reach, const struct node *node, size_t first)
{
    struct subgraph_cursor cursor = {0};
    for (size_t slot = first; slot < node->input_count; slot++)
        if (reach_of(reach, node_input(node, slot))->is_late)
            return true;
    return node_next_subgraph(node, &cursor) != NULL;
}

void find_views(struct reach *reach, struct node *node)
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
