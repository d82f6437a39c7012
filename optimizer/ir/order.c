#include "optimizer/ir/order.h"

#include "optimizer/ir/edit.h"

#define SEARCH_LIMIT 512
#define PREFETCH_DISTANCE 8

struct edge {
    struct node *producer;
    struct edge *next;
};

struct visit {
    struct edge *needs;
    enum { UNSEEN, OPEN, PLACED } state;
};

static void number_nodes(struct graph *graph)
{
    size_t position = 0;
    struct node *behind = graph->first;
    FOR_EACH_NODE (node, graph) {
        node->position = position++;
        if (position > PREFETCH_DISTANCE) {
            behind->ahead = node;
            behind = behind->next;
        }
    }
}

bool graph_is_sorted(struct graph *graph)
{
    number_nodes(graph);
    FOR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            if (!node->outputs[i])
                continue;
            FOR_EACH_USE (use, node->outputs[i]) {
                const struct node *reader = use_node_in(use, graph);
                if (reader && reader->position <= node->position)
                    return false;
            }
        }
    }
    return true;
}

static void list_edges(struct node *producer, struct visit *visits, struct arena *scratch)
{
    for (size_t i = 0; i < producer->output_count; i++) {
        if (!producer->outputs[i])
            continue;
        FOR_EACH_USE (use, producer->outputs[i]) {
            const struct node *reader = use_node_in(use, producer->graph);
            if (!reader)
                continue;
            struct edge *edge = NEW(scratch, struct edge, 1);
            *edge = (struct edge){producer, visits[reader->position].needs};
            visits[reader->position].needs = edge;
        }
    }
}

/* Appends the node on the stack, after whatever it needs that is not placed yet. */
static struct node *place(struct node **stack, struct visit *visits)
{
    for (size_t depth = 1; depth;) {
        struct node *node = stack[depth - 1];
        struct visit *visit = &visits[node->position];
        visit->state = OPEN;
        if (!visit->needs) {
            visit->state = PLACED;
            node_unlist(node);
            node_insert(node, NULL);
            depth--;
            continue;
        }
        struct node *needed = visit->needs->producer;
        visit->needs = visit->needs->next;
        if (visits[needed->position].state == OPEN)
            return needed;
        if (visits[needed->position].state == UNSEEN)
            stack[depth++] = needed;
    }
    return NULL;
}

struct node *graph_sort(struct graph *graph)
{
    if (graph_is_sorted(graph))
        return NULL;
    struct arena *scratch = graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    size_t count = graph->last->position + 1;
    struct visit *visits = NEW(scratch, struct visit, count);
    struct node **stack = NEW(scratch, struct node *, count);
    for (struct node *node = graph->last; node; node = node->previous)
        list_edges(node, visits, scratch);

    struct node *cyclic = NULL;
    while (!cyclic && visits[graph->first->position].state == UNSEEN) {
        stack[0] = graph->first;
        cyclic = place(stack, visits);
    }
    arena_rewind(scratch, mark);
    return cyclic;
}

bool value_may_depend_on(const struct value *value, const struct value *source)
{
    const struct value *found[SEARCH_LIMIT] = {value};
    size_t count = 1;
    for (size_t at = 0; at < count; at++) {
        const struct node *node = found[at]->producer;
        struct subgraph_cursor cursor = {0};
        if (found[at] == source)
            return true;
        if (!node || node->graph != source->graph)
            continue;
        if (node_next_subgraph(node, &cursor) || node->input_count > SEARCH_LIMIT - count)
            return true;
        for (size_t i = 0; i < node->input_count; i++) {
            size_t seen = 0;
            while (seen < count && found[seen] != node->inputs[i].value)
                seen++;
            if (seen == count && node->inputs[i].value)
                found[count++] = node->inputs[i].value;
        }
    }
    return false;
}
