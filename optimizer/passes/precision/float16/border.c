/*
 * A value needs one Cast if it has both a wide and a half node at its ends, so the fewest Casts are
 * a minimum cut. Each value is an arc of capacity 1, joined both ways to its nodes by arcs without
 * a limit. All wide nodes are the source, and all half ones the sink. Of the minimum cuts this
 * takes the one with the fewest wide nodes, which is unique, so a second run finds the same.
 */
#include "optimizer/passes/precision/float16/float16.h"

enum { SOURCE, SINK, FIRST_STEP };

#define UNLIMITED (INT32_MAX / 2)

/* Arcs 2k and 2k + 1 are each other's reverse. Arc 0 stands for none. */
struct arc {
    uint32_t to, next;
    int32_t room;
};

struct vertex {
    uint32_t first, untried, entered_by;
    uint32_t sweep; /* The last one that reached it. */
};

struct network {
    const struct halver *h;
    struct vertex *vertices;
    struct arc *arcs; /* NULL while they are being counted. */
    uint32_t arc_count, sweep;
    bool *is_contested; /* By value: a free node is at one of its ends. */
};

static void add_arc(struct network *net, uint32_t from, uint32_t to, int32_t room)
{
    for (int side = 0; side < 2; side++, net->arc_count++) {
        if (!net->arcs)
            continue;
        struct vertex *tail = &net->vertices[side ? to : from];
        net->arcs[net->arc_count] = (struct arc){side ? from : to, tail->first, side ? 0 : room};
        tail->first = net->arc_count;
    }
}

/* The value's arc runs from this vertex to the next. */
static uint32_t vertex_of(const struct network *net, uint32_t value_id)
{
    return FIRST_STEP + (uint32_t)net->h->steps.count + 2 * value_id;
}

/* A constant is stored in whichever types its readers want, so it needs no Cast. */
static void join(struct network *net, const struct value *value, uint32_t vertex)
{
    if (!is_wide(value) || value->tensor)
        return;
    net->is_contested[value->id] |= vertex >= FIRST_STEP;
    if (net->arcs && !net->is_contested[value->id])
        return;
    if (vertex != SINK)
        add_arc(net, vertex, vertex_of(net, value->id), UNLIMITED);
    if (vertex != SOURCE)
        add_arc(net, vertex_of(net, value->id) + 1, vertex, UNLIMITED);
}

static void join_step(struct network *net, size_t index)
{
    const struct step *step = &net->h->steps.items[index];
    const struct node *node = step->node;
    if (step->width == WIDTH_NONE) {
        /* A Cast to or from float16 goes away if its other end becomes that too. */
        const struct value *from = node->op == OP_CAST ? node_input(node, 0) : NULL;
        const struct value *to = node_output(node, 0);
        if (from && to && (from->dtype == DTYPE_F16 || to->dtype == DTYPE_F16))
            join(net, is_wide(from) ? from : to, SINK);
        return;
    }
    uint32_t own = step->width == WIDTH_FREE   ? FIRST_STEP + (uint32_t)index
                   : step->width == WIDTH_HALF ? SINK
                                               : SOURCE;
    for (size_t i = 0; i < node->input_count; i++)
        join(net, node_input(node, i), input_follows(node, i) ? own : SOURCE);
    for (size_t i = 0; i < node->output_count; i++) {
        join(net, node->outputs[i], output_follows(node, i) ? own : SOURCE);
        if (node->outputs[i] && node->outputs[i]->pinned)
            join(net, node->outputs[i], SOURCE);
    }
}

static void join_port(struct network *net, const struct value *value, const struct graph *graph)
{
    join(net, value, !graph->owner && plan_of(net->h, value)->is_half_port ? SINK : SOURCE);
}

static void join_all(struct network *net)
{
    net->arc_count = 2;
    for (size_t i = 0; i < net->h->steps.count; i++)
        join_step(net, i);
    FOR_EACH_GRAPH (graph, net->h->context->model) {
        for (size_t i = 0; i < graph->inputs.count; i++)
            join_port(net, graph->inputs.items[i].value, graph);
        for (size_t i = 0; i < graph->declared_outputs.count; i++)
            join_port(net, graph->outputs[i].value, graph);
    }
    for (uint32_t id = 0; id < net->h->value_count; id++)
        if (net->is_contested[id])
            add_arc(net, vertex_of(net, id), vertex_of(net, id) + 1, 1);
}

static void reach(struct network *net, uint32_t vertex, uint32_t arc)
{
    struct vertex *v = &net->vertices[vertex];
    *v = (struct vertex){v->first, v->first, arc, net->sweep};
}

static void push_flow(struct network *net, uint32_t arc)
{
    for (; arc; arc = net->vertices[net->arcs[arc ^ 1].to].entered_by) {
        net->arcs[arc].room--;
        net->arcs[arc ^ 1].room++;
    }
}

/* One depth-first search that sends flow down every disjoint path it finds. False if it has none.
 */
static bool sweep(struct network *net)
{
    bool flowed = false;
    net->sweep++;
    reach(net, SOURCE, 0);
    for (uint32_t at = SOURCE; at != SOURCE || net->vertices[SOURCE].untried;) {
        trap_poll(net->h->context->model->trap);
        struct vertex *v = &net->vertices[at];
        uint32_t index = v->untried;
        if (!index) {
            at = net->arcs[v->entered_by ^ 1].to;
            continue;
        }
        const struct arc *arc = &net->arcs[index];
        v->untried = arc->next;
        if (arc->room && arc->to == SINK) {
            push_flow(net, index);
            flowed = true;
            at = SOURCE;
        } else if (arc->room && net->vertices[arc->to].sweep != net->sweep) {
            at = arc->to;
            reach(net, at, index);
        }
    }
    return flowed;
}

void place_border(struct halver *h)
{
    struct arena *scratch = h->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct network net = {.h = h, .is_contested = NEW(scratch, bool, h->value_count)};
    net.vertices = NEW(scratch, struct vertex, vertex_of(&net, h->value_count));
    join_all(&net);
    net.arcs = NEW(scratch, struct arc, net.arc_count);
    join_all(&net);
    while (sweep(&net))
        continue;
    for (size_t i = 0; i < h->steps.count; i++)
        if (h->steps.items[i].width == WIDTH_FREE)
            h->steps.items[i].width =
                net.vertices[FIRST_STEP + i].sweep == net.sweep ? WIDTH_WIDE : WIDTH_HALF;
    arena_rewind(scratch, mark);
}
