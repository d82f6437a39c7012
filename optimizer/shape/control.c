/* Operators with subgraphs. */
#include "optimizer/shape/families.h"

/* Each guess at a loop's shapes infers its body again, so nested loops multiply the work. */
#define MAX_GUESSES 3
#define MAX_GUESSING_DEPTH 3

static const struct value *graph_output(const struct graph *graph, size_t index)
{
    return index < graph->declared_outputs.count ? graph->outputs[index].value : NULL;
}

static struct value *graph_input(const struct graph *graph, size_t index)
{
    return index < graph->inputs.count ? graph->inputs.items[index].value : NULL;
}

/* What two shapes have in common. */
static struct shape agreement(struct shape a, struct shape b)
{
    if (a.rank != b.rank)
        return shape_of_rank(RANK_UNKNOWN);
    for (int i = 0; i < a.rank; i++)
        if (!dim_equal(a.dims[i], b.dims[i]))
            a.dims[i] = dim_unknown();
    return a;
}

void infer_bodies(const struct node *node)
{
    struct subgraph_cursor cursor = {0};
    for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
        graph_infer(body);
    dims_enter(node->graph->model->dims, node->graph, false);
}

static void infer_if(const struct node *node)
{
    const struct graph *yes = node_graph(node, "then_branch");
    const struct graph *no = node_graph(node, "else_branch");
    infer_bodies(node);
    struct dim condition = value_integer(node_input(node, 0));
    yes = dim_is(condition, 0) ? no : yes;
    no = dim_is(condition, 1) ? yes : no;
    for (size_t i = 0; yes && no && i < node->output_count; i++) {
        const struct value *a = graph_output(yes, i);
        if (a)
            value_refine(node->outputs[i], a->dtype,
                         agreement(value_shape(a), value_shape(graph_output(no, i))));
    }
}

static void forget_value(struct value *value)
{
    if (value && !value_tensor(value)) {
        value->rank = RANK_UNKNOWN;
        value->cells = NULL;
    }
}

static void forget_graph(struct graph *graph)
{
    graph->inputs_inferred = false;
    for (size_t i = 0; i < graph->inputs.count; i++)
        forget_value(graph_input(graph, i));
    FOR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            forget_value(node->outputs[i]);
        struct subgraph_cursor cursor = {0};
        for (struct graph *body; (body = node_next_subgraph(node, &cursor));)
            forget_graph(body);
    }
}

/* Carried value i is input `first_in` + i of node and body, and the body's output `first_out` + i.
 */
struct loop {
    const struct node *node;
    struct graph *body;
    size_t carried, first_in, first_out;
    struct shape *guesses;
};

static void assume_inputs(const struct loop *loop)
{
    const struct node *node = loop->node;
    for (size_t i = 0; i < loop->carried; i++)
        value_refine(graph_input(loop->body, loop->first_in + i),
                     node_input(node, loop->first_in + i)
                         ? node_input(node, loop->first_in + i)->dtype
                         : DTYPE_UNKNOWN,
                     loop->guesses[i]);
    struct int_list axes = node_int_list(node, "scan_input_axes", SIZE_MAX);
    for (size_t i = loop->carried; node->op == OP_SCAN && i < node->input_count; i++) {
        struct shape shape = input_shape(node, i);
        int64_t axis = i - loop->carried < axes.count ? axes.ints[i - loop->carried] : 0;
        shape_erase(&shape, axis_within(axis, shape.rank));
        value_refine(graph_input(loop->body, i), node_input(node, i)->dtype, shape);
    }
}

/* By induction, a guess is right if the body hands it back. One that is not gets weakened. */
static bool guesses_hold(const struct loop *loop)
{
    bool hold = true;
    for (size_t i = 0; i < loop->carried; i++) {
        struct shape *guess = &loop->guesses[i];
        struct shape common =
            agreement(*guess, value_shape(graph_output(loop->body, loop->first_out + i)));
        hold = hold && common.rank == guess->rank;
        for (int axis = 0; axis < common.rank; axis++)
            hold = hold && dim_is_known(common.dims[axis]) == dim_is_known(guess->dims[axis]);
        *guess = common;
    }
    return hold;
}

static int nesting_of(const struct graph *graph)
{
    return graph->owner ? 1 + nesting_of(graph_parent(graph)) : 0;
}

static void settle_loop(const struct loop *loop)
{
    struct dims *dims = loop->body->model->dims;
    int guesses = nesting_of(loop->body) <= MAX_GUESSING_DEPTH ? MAX_GUESSES : 0;
    for (size_t i = 0; i < loop->carried; i++)
        loop->guesses[i] = input_shape(loop->node, loop->first_in + i);
    for (bool hold = false; !hold; guesses--) {
        for (size_t i = 0; i < loop->carried && !guesses; i++)
            loop->guesses[i] = shape_of_rank(RANK_UNKNOWN);
        forget_graph(loop->body);
        dims_forget(dims, loop->body);
        dims_enter(dims, loop->body, false);
        assume_inputs(loop);
        graph_infer(loop->body);
        hold = guesses_hold(loop);
    }
    loop->body->inputs_inferred = true;
    dims_enter(dims, loop->node->graph, false);
}

/* After no iteration, a stacked output has whatever shape the runtime guesses. */
static struct shape stacked_by_loop(const struct node *node, const struct value *inner)
{
    const struct value *trips = node_input(node, 0);
    const struct value *condition = node_input(node, 1);
    bool starts = (!trips || dim_at_least(value_integer(trips), 1)) &&
                  (!condition || dim_is(value_integer(condition), 1));
    return shape_of_rank(starts && inner && inner->rank != RANK_UNKNOWN ? inner->rank + 1
                                                                        : RANK_UNKNOWN);
}

static struct shape stacked_shape(const struct loop *loop, size_t index)
{
    const struct node *node = loop->node;
    const struct value *inner = graph_output(loop->body, loop->first_out + loop->carried + index);
    if (node->op == OP_LOOP)
        return stacked_by_loop(node, inner);
    struct int_list in_axes = node_int_list(node, "scan_input_axes", SIZE_MAX);
    struct int_list out_axes = node_int_list(node, "scan_output_axes", SIZE_MAX);
    struct dim length =
        value_dim(node_input(node, loop->carried), in_axes.count ? in_axes.ints[0] : 0);
    /* ONNX Runtime fails on a Scan of no steps. */
    if (!dim_is_positive(length, FOOTING_HABIT))
        return shape_of_rank(RANK_UNKNOWN);
    struct shape shape = value_shape(inner);
    int64_t axis = index < out_axes.count ? out_axes.ints[index] : 0;
    shape_insert(&shape, axis_within(axis, shape.rank + 1), length);
    return shape;
}

static void refine_loop_outputs(const struct loop *loop)
{
    const struct node *node = loop->node;
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *inner = graph_output(loop->body, loop->first_out + i);
        struct shape shape =
            i < loop->carried ? loop->guesses[i] : stacked_shape(loop, i - loop->carried);
        if (inner)
            value_refine(node->outputs[i], inner->dtype, shape);
    }
}

static void infer_loop(const struct node *node)
{
    struct model *model = node->graph->model;
    struct loop loop = {.node = node, .body = node_graph(node, "body")};
    int64_t other_inputs = node->op == OP_LOOP ? 2 : node_int(node, "num_scan_inputs", -1);
    /* Scan had a batch axis before opset 9. */
    if (!loop.body || loop.body->inputs_inferred || other_inputs < 0 ||
        (size_t)other_inputs > node->input_count || (node->op == OP_SCAN && model->opset < 9)) {
        infer_bodies(node);
        return;
    }
    struct arena_mark mark = arena_mark(model->scratch);
    loop.carried = node->input_count - (size_t)other_inputs;
    loop.first_in = node->op == OP_LOOP ? 2 : 0;
    loop.first_out = node->op == OP_LOOP;
    loop.guesses = NEW(model->scratch, struct shape, loop.carried);
    settle_loop(&loop);
    refine_loop_outputs(&loop);
    arena_rewind(model->scratch, mark);
}

bool infer_control(const struct node *node)
{
    if (node->op == OP_IF)
        infer_if(node);
    else if (node->op == OP_LOOP || node->op == OP_SCAN)
        infer_loop(node);
    else
        return false;
    return true;
}
