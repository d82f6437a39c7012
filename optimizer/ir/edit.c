#include "optimizer/ir/edit.h"

#include <string.h>

#include "optimizer/ir/origins.h"

struct removal {
    struct arena *scratch;
    LIST(struct node *) pending;
    struct origins *heirs; /* May be NULL. */
};

void use_set(struct use *use, struct value *value)
{
    if (use->value) {
        *(use->previous ? &use->previous->next : &use->value->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
    }
    use->value = value;
    use->previous = NULL;
    use->next = value ? value->uses : NULL;
    if (use->next)
        use->next->previous = use;
    if (value)
        value->uses = use;
}

void node_set_input(struct node *node, size_t index, struct value *value)
{
    if (index >= node->input_count) {
        struct use *inputs = NEW(node->graph->model->arena, struct use, index + 1);
        for (size_t i = 0; i <= index; i++) {
            inputs[i].node = node;
            use_set(&inputs[i], node_input(node, i));
            if (i < node->input_count)
                use_set(&node->inputs[i], NULL);
        }
        node->inputs = inputs;
        node->input_count = index + 1;
    }
    use_set(&node->inputs[index], value);
}

bool node_drop_attr(struct node *node, const char *name)
{
    bool had = false;
    for (struct attr **link = &node->attrs; *link;) {
        if (strcmp((*link)->name, name) != 0 || (*link)->nested) {
            link = &(*link)->next;
            continue;
        }
        *link = (*link)->next;
        had = true;
    }
    return had;
}

void node_insert(struct node *node, struct node *next)
{
    struct graph *graph = node->graph;
    node->next = next;
    node->previous = next ? next->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(next ? &next->previous : &graph->last) = node;
}

void node_unlist(struct node *node)
{
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
}

bool node_is_unused(const struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (output && (output->uses || output->pinned))
            return false;
    }
    return true;
}

static void schedule(struct removal *removal, struct node *node)
{
    if (node->dead)
        return;
    node->dead = true;
    *LIST_PUSH(removal->scratch, &removal->pending) = node;
}

static void release(struct removal *removal, struct value *value)
{
    if (!value || value->uses || value->pinned || value->is_input)
        return;
    if (value->producer && node_is_unused(value->producer))
        schedule(removal, value->producer);
    else if (!value->producer)
        value->dead = true;
}

static void drop_uses(struct removal *removal, struct use *uses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct value *value = uses[i].value;
        use_set(&uses[i], NULL);
        release(removal, value);
    }
}

static void drain(struct removal *removal)
{
    while (removal->pending.count) {
        struct node *node = removal->pending.items[--removal->pending.count];
        node_unlist(node);
        if (removal->heirs)
            origins_add(removal->heirs, node);
        drop_uses(removal, node->inputs, node->input_count);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                node->outputs[i]->dead = true;
        struct subgraph_cursor cursor = {0};
        for (struct graph *body; (body = node_next_subgraph(node, &cursor));) {
            body->dead = true;
            drop_uses(removal, body->outputs, body->declared_outputs.count);
            FOR_EACH_NODE (inner, body)
                schedule(removal, inner);
        }
    }
}

void node_remove(struct node *node)
{
    struct removal removal = {.scratch = node->graph->model->scratch};
    struct arena_mark mark = arena_mark(removal.scratch);
    schedule(&removal, node);
    drain(&removal);
    arena_rewind(removal.scratch, mark);
}

void value_release(struct value *value)
{
    value_release_into(value, NULL);
}

void value_release_into(struct value *value, struct origins *heirs)
{
    struct removal removal = {.scratch = value->graph->model->scratch, .heirs = heirs};
    struct arena_mark mark = arena_mark(removal.scratch);
    release(&removal, value);
    drain(&removal);
    arena_rewind(removal.scratch, mark);
}

bool value_can_replace(const struct value *old, const struct value *with)
{
    if (old->pinned)
        return false;
    if (!value_is_output(old))
        return true;
    return with->producer && with->graph == old->graph && !with->pinned && !value_is_output(with);
}

static void move_uses(struct value *from, struct value *to)
{
    while (from->uses)
        use_set(from->uses, to);
}

void value_replace(struct value *old, struct value *with)
{
    if (value_is_output(old)) {
        const char *name = with->name;
        with->name = old->name;
        old->name = name;
    }
    move_uses(old, with);
}

static struct value **output_slot(const struct value *value)
{
    struct value **slot = value->producer->outputs;
    while (*slot != value)
        slot++;
    return slot;
}

void value_swap_producers(struct value *value, struct value *stand_in)
{
    struct value **old_slot = output_slot(value);
    struct value **new_slot = output_slot(stand_in);
    struct value before = *value;
    *old_slot = stand_in;
    *new_slot = value;
    value->producer = stand_in->producer;
    value->tensor = stand_in->tensor;
    stand_in->producer = before.producer;
    stand_in->tensor = before.tensor;
}

void graph_hoist(struct graph *graph)
{
    struct graph *parent = graph_parent(graph);
    while (graph->first) {
        struct node *node = graph->first;
        node_unlist(node);
        node->graph = parent;
        node_insert(node, graph->owner);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                node->outputs[i]->graph = parent;
    }
    for (size_t i = 0; i < graph->initializers.count; i++) {
        struct value *value = graph->initializers.items[i];
        value->graph = parent;
        *LIST_PUSH(graph->model->arena, &parent->initializers) = value;
    }
    graph->initializers.count = 0;
}
