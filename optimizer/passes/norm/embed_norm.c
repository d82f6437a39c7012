/* LayerNormalization(word[ids] + position[ids] + segment[ids]) becomes EmbedLayerNormalization. */
#include <string.h>

#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/pass.h"
#include "optimizer/shape/stated.h"
#include "optimizer/shape/view.h"

#define MAX_SIGN_STEPS 48
#define SUM_OUTPUT 2

static const char *const lookups[] = {"word", "position", "segment"};

static bool cells_are_never_negative(const struct value *value)
{
    struct dim zero = dim_of(0);
    for (int i = 0; i < value->cell_count; i++)
        if (!dim_at_most(zero, value->cells[i].integer))
            return false;
    return true;
}

/* Gather counts a negative id from the end, and the kernel fails. A caller's ids are in their
 * table. */
static bool is_never_negative(const struct value *value, int *steps)
{
    const struct node *node = value->producer;
    if (value->dtype == DTYPE_BOOL ||
        (value->is_input && !value->graph->owner && !value_tensor(value)))
        return true;
    if (dtype_is_integer(value->dtype) && value_cells(value) && cells_are_never_negative(value))
        return true;
    if (!node || value->tensor || --*steps < 0)
        return false;
    if (op_has(node->op, TRAIT_VIEW) || node->op == OP_CAST || node->op == OP_CUM_SUM ||
        node->op == OP_GATHER_ELEMENTS)
        return is_never_negative(node_input(node, 0), steps);
    union cell fill;
    if (node->op == OP_CONSTANT_OF_SHAPE)
        return dtype_is_integer(value->dtype) && constant_of_shape_fill(node, &fill) &&
               fill.integer.constant >= 0;
    bool holds = node->op == OP_ADD || node->op == OP_MUL || node->op == OP_WHERE ||
                 node->op == OP_CONCAT || node->op == OP_RANGE;
    for (size_t i = 0; holds && i < node->input_count; i++)
        holds = is_never_negative(node_input(node, i), steps);
    return holds;
}

/* Only the positions may be the same for every row of the batch. */
static bool check_lookup(const struct node *lookup, const struct value *sum, bool may_repeat,
                         struct reason *why)
{
    const struct value *table = node_input(lookup, 0);
    const struct value *ids = node_input(lookup, 1);
    bool repeats = ids->rank == 1 || (ids->rank == 2 && dim_is(value_dim(ids, 0), 1));
    int steps = MAX_SIGN_STEPS;
    if (table->rank != 2 || axis_within(node_int(lookup, "axis", 0), 2) != 0 || sum->rank != 3 ||
        !dim_equal(value_dim(table, 1), value_dim(sum, 2)) ||
        !dim_named_alike(value_dim(ids, -1), value_dim(sum, 1)) ||
        !((may_repeat && repeats) ||
          (ids->rank == 2 && dim_named_alike(value_dim(ids, 0), value_dim(sum, 0)))))
        return decline(why, WHY_SHAPE, "%s is not known to pick one row of a table for each token",
                       node_label(lookup));
    if (!is_never_negative(ids, &steps))
        return decline(why, WHY_CONSTANT, "the ids of %s may be negative", node_label(lookup));
    return true;
}

/* The runtime refuses to load the node unless it can infer the shapes of these by itself. */
static bool check_weights(const struct match *m, struct reason *why)
{
    const struct value *weights[2 + COUNT_OF(lookups)] = {node_input(m->root, 1),
                                                          node_input(m->root, 2)};
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        if (match_node(m, lookups[i]))
            weights[2 + i] = node_input(match_node(m, lookups[i]), 0);
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        if (weights[i] && !value_has_evident_shape(weights[i]))
            return decline(why, WHY_SHAPE, "the runtime may not know the shape of %s at load time",
                           weights[i]->name);
    return true;
}

/* Where either order is right, a reader expects the longer table to be that of the positions. */
static bool reads_better_swapped(const struct match *m)
{
    const struct node *position = match_node(m, "position");
    const struct node *segment = match_node(m, "segment");
    struct reason unused = {0};
    return segment && check_lookup(position, match_value(m, "total"), false, &unused) &&
           dim_at_most(dim_add(value_dim(node_input(position, 0), 0), dim_of(1)),
                       value_dim(node_input(segment, 0), 0));
}

static bool guard(const struct match *m, struct reason *why)
{
    const struct value *sum = match_value(m, "total");
    if (reads_better_swapped(m))
        return false;
    if (!target_runs(m->context, OP_MS_EMBED_NORM, sum->dtype, why))
        return false;
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        if (match_node(m, lookups[i]) && !check_lookup(match_node(m, lookups[i]), sum, i == 1, why))
            return false;
    if (!dim_at_most(value_dim(sum, 2), dim_of(INT16_MAX)) || value_dim(sum, 2).terms)
        return decline(why, WHY_SHAPE,
                       "the width of the tables is not known to be a constant up to %d", INT16_MAX);
    return check_norm_of_sum(m->root, sum, why) && check_weights(m, why);
}

static struct value *ids_of(const struct match *m, const char *lookup)
{
    return match_node(m, lookup) ? node_input(match_node(m, lookup), 1) : NULL;
}

/* The kernel takes ids of one shape, and positions that repeat over the batch. */
static struct value *build_ids(struct builder *b, const struct match *m, const char *lookup)
{
    struct value *sum = match_value(m, "total");
    struct value *ids = ids_of(m, lookup);
    if (!ids)
        return NULL;
    ids = ids->rank == 1 ? build_unsqueeze(b, ids, INTS(0)) : ids;
    bool repeats = !strcmp(lookup, "position") && dim_is(value_dim(ids, 0), 1) &&
                   dim_equal(value_dim(ids, 1), value_dim(sum, 1));
    for (size_t i = 0; i < COUNT_OF(lookups) && !repeats; i++)
        if (ids_of(m, lookups[i]))
            ids = build_repeated(b, ids, ids_of(m, lookups[i]), sum, 0);
    return build_cast(b, ids, DTYPE_I32);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct value *sum = match_value(m, "total");
    struct value *inputs[9] = {build_ids(b, m, "word")};
    inputs[1] = build_ids(b, m, "segment");
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        inputs[2 + i] = match_node(m, lookups[i]) ? node_input(match_node(m, lookups[i]), 0) : NULL;
    inputs[5] = build_last_axes(b, node_input(m->root, 1), 1);
    inputs[6] = node_input(m->root, 2)
                    ? build_last_axes(b, node_input(m->root, 2), 1)
                    : build_filled(b, sum->dtype, INTS(value_dim(sum, 2).constant), 0);
    inputs[8] = build_ids(b, m, "position");
    struct node *node = stage_node(b, OP_MS_EMBED_NORM, inputs, COUNT_OF(inputs));
    stage_float(node, "epsilon", norm_epsilon(m->root));
    /* The mask's summary is not used, since it is right for right padding only, but it must be
     * there. */
    stage_output(b, node, 1);
    if (match_is_needed_elsewhere(m, sum))
        builder_replace(b, sum, stage_output(b, node, SUM_OUTPUT));
    return stage_finish(node);
}

static const struct rule rules[] = {
    {"LayerNormalization(total=*sum(word=Gather(), position=Gather(), segment=Gather()))",
     .guard = guard, .rewrite = rewrite},
    {"LayerNormalization(total=*sum(word=Gather(), position=Gather()))", .guard = guard,
     .rewrite = rewrite},
    {0},
};

const struct pass embed_layer_norm_pass = {
    .info.name = "embed_layer_norm",
    .info.is_tuned = true,
    .info.summary =
        "Embedding look-ups, their sum and its layer norm become EmbedLayerNormalization.",
    .info.usable_on = ON_RUNTIME,
    .info.default_on = ON_GPU, /* It measures slower on the CPU; see docs/performance.md. */
    .info.operators = "com.microsoft.EmbedLayerNormalization",
    .stage = STAGE_BIASES,
    .rules = rules,
};
