/* Follows queries, keys, values and the result through the layout nodes around the contractions. */
#include "optimizer/passes/attention/attention.h"

/* The input that the node only rearranges, rounds or, if `scale` is given, multiplies by a scalar.
 */
static struct value *step_back(const struct attention *a, const struct value *value, double *scale)
{
    const struct node *node = value->producer;
    if (!node || value->tensor)
        return NULL;
    if (op_has(node->op, TRAIT_VIEW) || (a && attention_sees_through(a, node)))
        return node_input(node, 0);
    double number = 0;
    for (size_t i = 0; scale && (node->op == OP_MUL || (node->op == OP_DIV && !i)) && i < 2; i++) {
        if (value_scalar(node_input(node, 1 - i), &number) && number > 0 &&
            value_same_shape(node_input(node, i), value)) {
            *scale *= node->op == OP_MUL ? number : 1 / number;
            return node_input(node, i);
        }
    }
    return NULL;
}

/* The view of the chain's first value over the value of its last cut. */
static bool compose(const struct chain *chain, struct view *view)
{
    const struct shape *base = &chain->cuts[chain->count].shape;
    if (base->rank < 0)
        return false;
    *view = view_of(base);
    for (int i = chain->count; i--;) {
        const struct value *value = chain->cuts[i].value;
        if (op_has(value->producer->op, TRAIT_VIEW) && !view_follow(view, value))
            return false;
    }
    return true;
}

/* Nodes behind a value that others read run anyway, so keeping them costs nothing. */
static void add_costs(struct chain *chain)
{
    int sunk = 0;
    while (sunk + 1 < chain->count && only_data_reader(chain->cuts[sunk].value))
        sunk++;
    for (int i = sunk; i--;)
        chain->cuts[i].kept_cost =
            chain->cuts[i + 1].kept_cost + relayout_cost_of(chain->cuts[i].value->producer);
}

/* The axis of the cut's value that is all of the view's `axis`, or -1. */
static int base_axis(const struct cut *cut, int axis)
{
    struct shape shape = view_shape(&cut->view);
    for (int i = 0; i < cut->view.count; i++) {
        const struct factor *factor = &cut->view.factors[i];
        for (int at = 0; factor->axis == axis && at < cut->shape.rank; at++)
            if (dim_equal(factor->size, shape.dims[axis]) &&
                dim_equal(factor->size, cut->shape.dims[at]) &&
                dim_equal(factor->stride, shape_product(&cut->shape, at + 1, cut->shape.rank)))
                return at;
    }
    return -1;
}

/* Expands the cut's value along an axis whose length is either 1 or `length`. */
static bool widen(struct cut *cut, int axis, struct dim length)
{
    int at = base_axis(cut, axis);
    struct dim span = shape_product(&cut->shape, at, cut->shape.rank);
    /* What a fixed span divides may lie on either side of the axis. */
    if (at < 0 || !span.terms || dim_resolve(cut->view.offset).terms)
        return false;
    cut->shape.dims[at] = length;
    for (int i = 0; i < cut->view.count; i++) {
        struct factor *factor = &cut->view.factors[i];
        struct dim spans = dim_div_exact(factor->stride, span);
        if (factor->axis == axis)
            factor->size = length;
        else if (dim_is_known(spans))
            factor->stride = dim_mul(spans, shape_product(&cut->shape, at, cut->shape.rank));
    }
    while (cut->expansion.rank < cut->shape.rank)
        shape_append(&cut->expansion, dim_of(1));
    cut->expansion.dims[at] = length;
    return true;
}

static bool fit_frame(struct cut *cut, const struct shape *frame)
{
    struct shape shape = view_shape(&cut->view);
    for (int axis = 0; axis < frame->rank; axis++)
        if (!dim_is(shape.dims[axis], 1) && !dim_equal(shape.dims[axis], frame->dims[axis]) &&
            !widen(cut, axis, frame->dims[axis]))
            return false;
    return view_broadcast(&cut->view, frame);
}

/* From the batch axes of the scoring to those of the scores, before a mask widens them. */
static bool lay_out_like_scores(const struct attention *a, const struct alignment *input,
                                struct dim rows, struct cut *cut)
{
    struct shape product = frame_shape(&a->product);
    struct shape narrow = frame_shape(&a->narrow);
    view_permute(&cut->view, input->axes, product.rank);
    struct shape own = view_shape(&cut->view);
    for (int i = 1; i <= 2; i++)
        narrow.dims[narrow.rank - i] = product.dims[product.rank - i] = own.dims[own.rank - i];
    if (layout_keeps_rows(a))
        narrow.dims[0] = product.dims[0] = rows;
    return fit_frame(cut, &product) && view_reshape(&cut->view, &narrow);
}

static bool trace(const struct attention *a, const struct alignment *input,
                  const struct shape *frame, bool is_scored, struct chain *chain)
{
    double scale = 1;
    chain->count = 0;
    for (struct value *value = input->value; value && chain->count < MAX_CHAIN; chain->count++) {
        struct cut *cut = &chain->cuts[chain->count];
        *cut = (struct cut){value, value_shape(value), .scale = scale};
        if (!compose(chain, &cut->view))
            break;
        bool is_laid_out = is_scored && a->narrow.value;
        if (!is_laid_out)
            view_permute(&cut->view, input->axes, frame->rank);
        if ((is_laid_out && !lay_out_like_scores(a, input, frame->dims[0], cut)) ||
            !fit_frame(cut, frame))
            break;
        value = step_back(a, value, is_scored ? &scale : NULL);
    }
    add_costs(chain);
    return chain->count > 0;
}

bool chain_trace_plain(struct value *value, struct chain *chain)
{
    struct alignment input = {.value = value};
    struct shape shape = value_shape(value);
    for (int i = 0; i < MAX_RANK; i++)
        input.axes[i] = i;
    return trace(NULL, &input, &shape, false, chain);
}

static void trace_result(const struct attention *a, struct chain *chain)
{
    const struct node *mixing = a->mixing;
    struct value *value = mixing->outputs[0];
    for (chain->count = 0; value && chain->count < MAX_CHAIN;) {
        chain->cuts[chain->count++] = (struct cut){.value = value, .scale = 1};
        const struct node *next = only_data_reader(value);
        bool rearranges =
            next && (op_has(next->op, TRAIT_RESHAPES) || next->op == OP_TRANSPOSE ||
                     next->op == OP_IDENTITY ||
                     (a->is_int8 && (next->op == OP_QUANTIZE || next->op == OP_DEQUANTIZE)));
        value = rearranges && next->graph == mixing->graph && node_input(next, 0) == value
                    ? next->outputs[0]
                    : NULL;
    }
    for (int i = chain->count - 1; i > 0; i--)
        chain->cuts[i - 1].kept_cost =
            chain->cuts[i].kept_cost + relayout_cost_of(chain->cuts[i].value->producer);
}

static struct shape framed(struct shape frame, struct dim length, int64_t size)
{
    frame.dims[frame.rank - 2] = length;
    frame.dims[frame.rank - 1] = dim_of(size);
    return frame;
}

bool read_chains(struct attention *a, struct reason *why)
{
    struct shape query = framed(a->score_frame, a->queries, a->key_size);
    struct shape key = framed(a->score_frame, a->keys, a->key_size);
    struct shape value = framed(a->weight_frame, a->keys, a->value_size);
    if (!dim_equal(a->key_blocks, a->blocks))
        key.dims[0] = value.dims[0] = a->key_rows;
    if (!trace(a, &a->query_input, &query, true, &a->query) ||
        !trace(a, &a->key_input, &key, true, &a->key) ||
        !trace(a, &a->value_input, &value, false, &a->value))
        return decline_disagreement(why);
    trace_result(a, &a->result);
    return true;
}
