/*
 * The longest path through a stack of layers repeats its operators once per layer. Two values on it
 * that are one period apart, and that no pass replaced, bound a block in both the old and the new
 * graph: the nodes that lie on some path between them.
 */
#include "optimizer/report/repeated_block.h"

#include <string.h>

#include "optimizer/report/details.h"
#include "optimizer/report/replaced.h"

#define MAX_DRAWN_NODES 600
#define MAX_DRAWN_INPUTS 16
#define MAX_PATH 8192
#define MAX_PERIOD 256

struct wired_node {
    const struct node *node; /* Passes may have changed or removed it since. */
    const char *type, *name;
    const struct attr *attrs;
    uint32_t output; /* The id of the first. */
    uint32_t input_count;
    const uint32_t *inputs; /* Earlier nodes. */
};

struct wiring {
    LIST(struct wired_node) nodes; /* Graph after graph, without constants. */
    uint32_t value_count;
    uint32_t *maker; /* By a value's id: one more than the index of its node, or 0. */
};

static void wire_node(struct wiring *wiring, struct arena *arena, const struct node *node)
{
    uint32_t inputs[MAX_DRAWN_INPUTS];
    uint32_t count = 0;
    for (size_t i = 0; i < node->input_count && count < MAX_DRAWN_INPUTS; i++) {
        const struct value *input = node->inputs[i].value;
        if (input && input->graph == node->graph && wiring->maker[input->id])
            inputs[count++] = wiring->maker[input->id] - 1;
    }
    const struct value *first = node_output(node, 0);
    *LIST_PUSH(arena, &wiring->nodes) = (struct wired_node){
        .node = node,
        .type = node->type,
        .name = node_label(node),
        .attrs = details_keep_attributes(arena, node->attrs),
        .output = first ? first->id : UINT32_MAX,
        .input_count = count,
        .inputs = arena_copy(arena, inputs, count, sizeof *inputs),
    };
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            wiring->maker[node->outputs[i]->id] = (uint32_t)wiring->nodes.count;
}

struct wiring *wiring_take(struct model *model)
{
    struct wiring *wiring = NEW(model->arena, struct wiring, 1);
    wiring->value_count = model->value_ids;
    wiring->maker = NEW(model->arena, uint32_t, model->value_ids);
    FOR_EACH_GRAPH (graph, model)
        FOR_EACH_NODE (node, graph)
            if (node->op != OP_CONSTANT)
                wire_node(wiring, model->arena, node);
    return wiring;
}

struct path {
    uint32_t nodes[MAX_PATH]; /* From the end backwards. */
    size_t count;
};

static void find_longest_path(struct arena *scratch, const struct wiring *wiring, struct path *path)
{
    uint32_t *length = NEW(scratch, uint32_t, wiring->nodes.count);
    uint32_t *previous = NEW(scratch, uint32_t, wiring->nodes.count);
    uint32_t end = 0;
    for (uint32_t i = 0; i < wiring->nodes.count; i++) {
        const struct wired_node *node = &wiring->nodes.items[i];
        for (uint32_t j = 0; j < node->input_count; j++) {
            if (length[node->inputs[j]] >= length[i]) {
                length[i] = length[node->inputs[j]] + 1;
                previous[i] = node->inputs[j];
            }
        }
        end = length[i] > length[end] ? i : end;
    }
    for (bool goes_on = wiring->nodes.count > 0; goes_on && path->count < MAX_PATH;) {
        path->nodes[path->count++] = end;
        goes_on = length[end] > 0;
        end = previous[end];
    }
}

/* From `start` on, `run` operators of the path come again one period later. */
struct repetition {
    size_t start, period, run;
};

static struct repetition find_repetition(struct arena *scratch, const struct wiring *wiring,
                                         const struct path *path)
{
    struct table seen = {.arena = scratch};
    const void **kinds = NEW(scratch, const void *, path->count);
    for (size_t i = 0; i < path->count; i++) {
        const char *type = wiring->nodes.items[path->nodes[i]].type;
        if (!table_get_text(&seen, type))
            table_set_text(&seen, type, &kinds[i]);
        kinds[i] = table_get_text(&seen, type);
    }
    struct repetition best = {0};
    for (size_t period = 2; period <= MAX_PERIOD; period++) {
        for (size_t i = 0, run = 0; i + period < path->count; i++) {
            run = kinds[i] == kinds[i + period] ? run + 1 : 0;
            /* A first or last layer may differ a little from the others. */
            if (4 * run >= 3 * period && run > best.run)
                best = (struct repetition){i + 1 - run, period, run};
        }
    }
    return best;
}

static size_t repeats_of(struct repetition found)
{
    return found.run ? (found.run + found.period + found.period / 4) / found.period : 0;
}

/* Passes may give the first and the last layer another form than they had in the file. */
static size_t count_repeats(struct arena *scratch, const struct wiring *before,
                            struct repetition found)
{
    struct path *path = NEW(scratch, struct path, 1);
    find_longest_path(scratch, before, path);
    size_t now = repeats_of(found), then = repeats_of(find_repetition(scratch, before, path));
    return then > now && then <= now + 2 ? then : now;
}

/* The nodes after `from` up to `to` that are on a path between them. `marks` has one for each. */
struct region {
    uint32_t first, size, count;
    uint8_t *marks;
};

enum { FOLLOWS = 1, LEADS = 2, INSIDE = FOLLOWS | LEADS };

static struct region region_between(struct arena *scratch, const struct wiring *wiring,
                                    uint32_t from, uint32_t to)
{
    if (to <= from || to - from > 16 * MAX_DRAWN_NODES)
        return (struct region){0};
    struct region region = {from + 1, to - from, 0, NEW(scratch, uint8_t, to - from)};
    const struct wired_node *nodes = wiring->nodes.items + region.first;
    for (uint32_t i = 0; i < region.size; i++) {
        for (uint32_t j = 0; j < nodes[i].input_count; j++) {
            uint32_t input = nodes[i].inputs[j];
            if (input == from || (input > from && region.marks[input - region.first]))
                region.marks[i] = FOLLOWS;
        }
    }
    region.marks[region.size - 1] |= LEADS;
    for (uint32_t i = region.size; i--;) {
        region.count += region.marks[i] == INSIDE;
        for (uint32_t j = 0; region.marks[i] == INSIDE && j < nodes[i].input_count; j++)
            if (nodes[i].inputs[j] > from)
                region.marks[nodes[i].inputs[j] - region.first] |= LEADS;
    }
    return region;
}

static struct region whole_model(struct arena *scratch, const struct wiring *wiring)
{
    uint32_t count = (uint32_t)wiring->nodes.count;
    return (struct region){0, count, count, memset(NEW(scratch, uint8_t, count), INSIDE, count)};
}

/* The node that made this node's result before the passes ran, or UINT32_MAX. */
static uint32_t earlier_maker(const struct wiring *before, const struct wired_node *node)
{
    return node->output < before->value_count ? before->maker[node->output] - 1 : UINT32_MAX;
}

static struct sketch draw(struct details *details, const struct wiring *before,
                          const struct wiring *wiring, struct region region)
{
    struct model *model = details->model;
    struct sketch sketch = {NEW(model->arena, struct drawn_node, region.count),
                            NEW(model->scratch, const struct node *, region.count),
                            NEW(model->scratch, const struct node *, region.count), 0};
    size_t *places = NEW(model->scratch, size_t, region.size);
    for (uint32_t i = 0; i < region.size; i++) {
        if (region.marks[i] != INSIDE)
            continue;
        const struct wired_node *node = &wiring->nodes.items[region.first + i];
        size_t *inputs = NEW(model->arena, size_t, node->input_count);
        struct drawn_node *drawn = &sketch.drawn[sketch.count];
        *drawn = (struct drawn_node){.op = arena_printf(model->arena, "%.64s", node->type),
                                     .name = arena_printf(model->arena, "%.160s", node->name),
                                     .is_new = wiring != before && node->node->is_new,
                                     .inputs = inputs};
        for (uint32_t j = 0; j < node->input_count; j++) {
            uint32_t input = node->inputs[j];
            if (input >= region.first && region.marks[input - region.first] == INSIDE)
                inputs[drawn->input_count++] = places[input - region.first];
        }
        details_add_attributes(details, node->attrs, drawn);
        uint32_t maker = earlier_maker(before, node);
        sketch.forerunners[sketch.count] =
            maker == UINT32_MAX ? NULL : before->nodes.items[maker].node;
        sketch.nodes[sketch.count] = node->node;
        places[i] = sketch.count++;
    }
    return sketch;
}

static bool can_be_drawn(struct region region)
{
    return region.count > 0 && region.count <= MAX_DRAWN_NODES;
}

/* A cut inside a branch loses the branches beside it, so the best one gives the most nodes. */
static bool find_best_cut(struct arena *scratch, const struct wiring *const sides[2],
                          struct region best[2], size_t *repeats)
{
    struct path *path = NEW(scratch, struct path, 1);
    find_longest_path(scratch, sides[1], path);
    struct repetition found = find_repetition(scratch, sides[1], path);
    if (!found.run)
        return false;
    *repeats = count_repeats(scratch, sides[0], found);
    for (size_t i = found.start; i < found.start + found.period && i + found.period < path->count;
         i++) {
        uint32_t to = path->nodes[i];
        uint32_t from = path->nodes[i + found.period];
        uint32_t old_to = earlier_maker(sides[0], &sides[1]->nodes.items[to]);
        uint32_t old_from = earlier_maker(sides[0], &sides[1]->nodes.items[from]);
        struct region after = region_between(scratch, sides[1], from, to);
        if (after.count <= best[1].count || old_to == UINT32_MAX || !can_be_drawn(after))
            continue;
        struct region before = region_between(scratch, sides[0], old_from, old_to);
        if (can_be_drawn(before)) {
            best[0] = before;
            best[1] = after;
        }
    }
    return best[1].count > 0;
}

struct repeated_block repeated_block_find(struct model *model, const struct wiring *before)
{
    const struct wiring *const sides[2] = {before, wiring_take(model)};
    struct arena_mark mark = arena_mark(model->scratch);
    struct region regions[2] = {0};
    struct repeated_block block = {0};
    if (!find_best_cut(model->scratch, sides, regions, &block.repeats)) {
        regions[0] = whole_model(model->scratch, sides[0]);
        regions[1] = whole_model(model->scratch, sides[1]);
        block.repeats = can_be_drawn(regions[0]) && can_be_drawn(regions[1]);
    }
    if (block.repeats) {
        struct details details = details_begin(model);
        struct sketch old = draw(&details, before, sides[0], regions[0]);
        struct sketch new = draw(&details, before, sides[1], regions[1]);
        replaced_find(model, &old, &new);
        for (size_t i = 0; i < new.count; i++)
            details_add_values(&details, new.nodes[i], &new.drawn[i]);
        block.before = (struct drawing){old.drawn, old.count};
        block.after = (struct drawing){new.drawn, new.count};
    }
    arena_rewind(model->scratch, mark);
    return block;
}
