/* Follows queries, keys, values and the result through the layout nodes around the contractions. */
#include "optimizer/passes/attention/attention.h"

/* The input that the node only rearranges, rounds or, if `scale` is given, multiplies by a scalar.
 */
static struct value *step_back(const struct attention *a, const struct value *value, double *scale)
{
    const struct node *node = value->producer;
    if (!node || value->tensor)
        return NULL;
    if (op_keeps_view(node->op) || (a && attention_sees_through(a, node)))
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
        if (op_keeps_view(value->producer->op) && !view_follow(view, value))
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

/* Only the contraction's own input is expanded, so the chain then ends with it. */
static void settle_batch(const struct alignment *input, const struct shape *frame, struct cut *cut)
{
    struct shape full = cut->shape;
    for (int axis = 0; axis < frame->rank - 2; axis++)
        if (input->axes[axis] >= 0)
            full.dims[input->axes[axis]] = frame->dims[axis];
    cut->expansion = settle_broadcast(&cut->shape, &full);
}

static bool trace(const struct attention *a, const struct alignment *input,
                  const struct shape *shape, bool takes_scale, struct chain *chain)
{
    double scale = 1;
    chain->count = 0;
    for (struct value *value = input->value; value && chain->count < MAX_CHAIN; chain->count++) {
        struct cut *cut = &chain->cuts[chain->count];
        *cut = (struct cut){value, value_shape(value), .scale = scale};
        if (!chain->count)
            settle_batch(input, shape, cut);
        if (!compose(chain, &cut->view))
            break;
        view_permute(&cut->view, input->axes, shape->rank);
        if (!view_broadcast(&cut->view, shape))
            break;
        value = cut->expansion.rank ? NULL : step_back(a, value, takes_scale ? &scale : NULL);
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
            next &&
            (op_only_reshapes(next->op) || next->op == OP_TRANSPOSE || next->op == OP_IDENTITY ||
             (a->is_int8 && (next->op == OP_QUANTIZE || next->op == OP_DEQUANTIZE)));
        value = rearranges && next->graph == mixing->graph && node_input(next, 0) == value
                    ? next->outputs[0]
                    : NULL;
    }
    for (int i = chain->count - 1; i > 0; i--)
        chain->cuts[i - 1].kept_cost =
            chain->cuts[i].kept_cost + relayout_cost_of(chain->cuts[i].value->producer);
}

static struct shape framed(const struct value *frame, struct dim length, int64_t size)
{
    struct shape shape = value_shape(frame);
    shape.dims[shape.rank - 2] = length;
    shape.dims[shape.rank - 1] = dim_of(size);
    return shape;
}

bool read_chains(struct attention *a, struct reason *why)
{
    struct shape query = framed(a->scores, a->queries, a->key_size);
    struct shape key = framed(a->scores, a->keys, a->key_size);
    struct shape value = framed(a->probabilities, a->keys, a->value_size);
    if (!trace(a, &a->query_input, &query, true, &a->query) ||
        !trace(a, &a->key_input, &key, true, &a->key) ||
        !trace(a, &a->value_input, &value, false, &a->value))
        return decline_disagreement(why);
    trace_result(a, &a->result);
    return true;
}
