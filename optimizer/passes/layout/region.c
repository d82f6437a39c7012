#include "optimizer/passes/layout/region.h"

#include "optimizer/passes/layout/along_axes.h"
#include "optimizer/rewrite/operands.h"

/* They bound the work for one Transpose. A region beyond either is left alone. */
#define MAX_VALUES 512
#define MAX_EDGES 2048
#define SLOTS (2 * MAX_VALUES)

/* A member is the result of one of the region's nodes. Any other entry is an operand of one. */
struct entry {
    struct value *value;
    struct value *permuted;
    bool is_member;
};

struct region {
    struct context *context;
    const struct graph *graph;
    struct permutation order;
    bool takes_axes; /* Nodes that work along axes may join. */
    size_t count, edges;
    struct entry entries[MAX_VALUES];
    uint16_t slots[SLOTS]; /* By the hash of a value's id: its index, plus 1. */
};

static uint16_t *slot_of(struct region *r, const struct value *value)
{
    uint32_t at = value->id * 2654435761U >> 16;
    while (r->slots[at % SLOTS] && r->entries[r->slots[at % SLOTS] - 1].value != value)
        at++;
    return &r->slots[at % SLOTS];
}

static struct entry *entry_of(struct region *r, const struct value *value)
{
    uint16_t slot = value ? *slot_of(r, value) : 0;
    return slot ? &r->entries[slot - 1] : NULL;
}

static bool is_member(struct region *r, const struct value *value)
{
    const struct entry *entry = entry_of(r, value);
    return entry && entry->is_member;
}

static bool may_join(const struct region *r, const struct node *node)
{
    const struct value *result = node ? node_output(node, 0) : NULL;
    if (!result || node->graph != r->graph || result->rank != r->order.rank ||
        node->input_count > MAX_VALUES)
        return false;
    return (r->takes_axes && works_along_axes(node)) ||
           (node_ignores_layout(r->context, node) && long_axes(result, r->order.rank));
}

static bool add(struct region *r, struct value *value)
{
    uint16_t *slot = slot_of(r, value);
    if (*slot)
        return true;
    if (r->count == MAX_VALUES)
        return false;
    r->entries[r->count++] = (struct entry){value, NULL, may_join(r, value->producer)};
    *slot = (uint16_t)r->count;
    return true;
}

/* Takes in what the seed is made of and, if `downstream`, what is made of that. */
static bool grow(struct region *r, struct value *seed, bool downstream)
{
    add(r, seed);
    for (size_t at = 0; at < r->count; at++) {
        const struct entry *entry = &r->entries[at];
        if (!entry->is_member)
            continue;
        const struct node *node = entry->value->producer;
        for (size_t i = 0; i < layout_operand_count(node); i++)
            if (++r->edges > MAX_EDGES || !add(r, node_input(node, i)))
                return false;
        for (size_t i = 0; node->output_count > 1 && i < node->output_count; i++)
            if (++r->edges > MAX_EDGES || !add(r, node->outputs[i]))
                return false;
        FOR_EACH_USE (use, entry->value)
            if (++r->edges > MAX_EDGES ||
                (downstream && may_join(r, use->node) && !add(r, use->node->outputs[0])))
                return false;
    }
    return true;
}

/* Whether the reader is a Transpose that can take its input in the new order. */
static bool is_exit(const struct region *r, const struct node *reader)
{
    return permutation_of(reader).rank == r->order.rank && reader->graph == r->graph;
}

static bool reads_as_operand(struct region *r, const struct use *use)
{
    return use->node && is_member(r, node_output(use->node, 0)) &&
           (size_t)(use - use->node->inputs) < layout_operand_count(use->node);
}

/* Whether something will still read the elements in their old order. */
static bool stays_needed(struct region *r, const struct entry *entry)
{
    size_t seen = 0;
    FOR_EACH_USE (use, entry->value)
        if (++seen > MAX_EDGES || !(is_shape_use(use) || reads_as_operand(r, use) ||
                                    (entry->is_member && is_exit(r, use->node))))
            return true;
    return entry->value->pinned;
}

/*
 * Never more than the number of Transposes that go, so moves come to an end. That of a value which
 * is broadcast is not counted, or a few small ones would pay for a large one.
 */
static int saving(struct region *r)
{
    unsigned widest = 0;
    int saved = 0;
    for (size_t i = 0; i < r->count; i++)
        widest |= long_axes(r->entries[i].value, r->order.rank);
    for (size_t i = 0; i < r->count; i++) {
        const struct entry *entry = &r->entries[i];
        const struct value *value = entry->value;
        bool is_whole = long_axes(value, r->order.rank) == widest;
        if (entry->is_member) {
            saved -= stays_needed(r, entry);
            FOR_EACH_USE (use, value)
                saved += is_whole && is_exit(r, use->node) &&
                         permutation_equal(permutation_of(use->node), r->order);
            continue;
        }
        saved -= permuting_needs_transpose(value, r->order);
        if (!is_exit(r, value->producer))
            continue;
        /* A Transpose between two members, as in x + x', is there in every order. */
        if (is_member(r, node_input(value->producer, 0)))
            return 0;
        saved += is_whole && !stays_needed(r, entry);
    }
    return saved;
}

/*
 * Along axes a tensor may grow or shrink by any factor, so there the number of Transposes says
 * nothing of their cost, and none may be added.
 */
static bool only_cancels(struct region *r)
{
    int gain = saving(r);
    for (size_t i = 0; i < r->count; i++) {
        const struct entry *entry = &r->entries[i];
        if (entry->is_member ? stays_needed(r, entry)
                             : permuting_needs_transpose(entry->value, r->order))
            return false;
        gain -= entry->is_member && leaves_last_axis(entry->value->producer, r->order);
    }
    return gain > 0;
}

/* The whole region, or else only the part that leads to the seed. Then the same along axes. */
static bool plan(struct region *r, struct context *context, struct value *seed,
                 struct permutation order)
{
    if (order.rank < 2 || !seed->producer ||
        !(node_ignores_layout(context, seed->producer) || works_along_axes(seed->producer)) ||
        permutation_equal(order, permutation_identity(order.rank)))
        return false;
    for (int attempt = 0; attempt < 4; attempt++) {
        *r = (struct region){
            .context = context, .graph = seed->graph, .order = order, .takes_axes = attempt >= 2};
        if (may_join(r, seed->producer) && grow(r, seed, attempt % 2 == 0) &&
            (r->takes_axes ? only_cancels(r) : saving(r) > 0))
            return true;
    }
    return false;
}

bool region_gains(struct context *context, struct value *seed, struct permutation order)
{
    struct region region;
    return plan(&region, context, seed, order);
}

/* A member lives on as a Transpose of its new form, for whatever still reads it. */
static struct value *permuted(struct region *r, struct builder *b, struct entry *entry)
{
    if (entry->permuted)
        return entry->permuted;
    if (!entry->is_member)
        return entry->permuted = build_permuted(b, entry->value, r->order);
    struct node *node = entry->value->producer;
    struct node *reader = b->before;
    struct value **inputs = NEW(r->context->model->arena, struct value *, node->input_count);
    b->before = node;
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = node_input(node, i);
        if (i < layout_operand_count(node))
            inputs[i] = permuted(r, b, entry_of(r, inputs[i]));
    }
    const struct node *moved = works_along_axes(node)
                                   ? build_along_axes(b, node, inputs[0], r->order)
                                   : build_in_layout(b, node, inputs, r->order)->producer;
    struct permutation back = permutation_inverse(r->order);
    for (size_t i = 0; i < node->output_count; i++) {
        struct entry *result = entry_of(r, node->outputs[i]);
        result->permuted = moved->outputs[i];
        builder_replace(b, result->value,
                        build_transpose(b, result->permuted, back.axes, (size_t)back.rank));
    }
    b->before = reader;
    return entry->permuted;
}

void region_permute(struct context *context, struct value *seed, struct permutation order)
{
    struct region region;
    if (!plan(&region, context, seed, order))
        return;
    struct builder b = builder_at(context, seed->producer);
    for (size_t i = 0; i < region.count; i++)
        if (region.entries[i].is_member)
            permuted(&region, &b, &region.entries[i]);
    for (size_t i = 0; i < region.count; i++) {
        struct value *value = region.entries[i].value;
        for (struct use *use = region.entries[i].is_member ? value->uses : NULL; use;
             use = use->next) {
            if (!is_exit(&region, use->node))
                continue;
            b.before = use->node;
            builder_replace(&b, use->node->outputs[0],
                            build_permuted(&b, value, permutation_of(use->node)));
        }
    }
    builder_commit(&b);
    for (size_t i = 0; i < region.count; i++)
        if (only_shape_is_read(region.entries[i].value))
            bypass_for_shapes(context, region.entries[i].value);
}

bool only_shape_is_read(const struct value *value)
{
    if (value->dead || value->pinned || !value->uses || permutation_of(value->producer).rank < 1)
        return false;
    FOR_EACH_USE (use, value)
        if (!is_shape_use(use))
            return false;
    return true;
}

static int64_t shape_bound(const struct node *shape, const char *name, int64_t fallback, int rank)
{
    int64_t bound = node_int(shape, name, fallback);
    bound += bound < 0 ? rank : 0;
    return bound < 0 ? 0 : bound > rank ? rank : bound;
}

void bypass_for_shapes(struct context *context, struct value *value)
{
    struct permutation order = permutation_of(value->producer);
    struct builder b = builder_at(context, value->producer);
    struct value *dims = BUILD(&b, OP_SHAPE, node_input(value->producer, 0));
    FOR_EACH_USE (use, value) {
        int64_t start = shape_bound(use->node, "start", 0, order.rank);
        int64_t end = shape_bound(use->node, "end", order.rank, order.rank);
        size_t count = end > start ? (size_t)(end - start) : 0;
        builder_replace(&b, use->node->outputs[0],
                        build_picked(&b, dims, order.axes + start, count));
    }
    builder_commit(&b);
}
