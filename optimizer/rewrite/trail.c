#include "optimizer/rewrite/trail.h"

#include "optimizer/rewrite/clamps.h"

#define MAX_SOURCES 16
#define MAX_VISITS 64

struct sources {
    size_t count;
    const struct value *values[MAX_SOURCES];
};

static bool is_arithmetic(const struct node *node)
{
    enum op op = node->op;
    return terms_weight(node, 0) != 0 || op == OP_MUL || op == OP_DIV || op == OP_NEG ||
           op == OP_POW || op == OP_SQRT || op == OP_RECIPROCAL || op == OP_ABS ||
           op == OP_IDENTITY || op == OP_EXPAND || op == OP_TRANSPOSE || op_clamps(op) ||
           op_has(op, TRAIT_CASTS | TRAIT_RESHAPES);
}

static bool contains(const struct sources *sources, const struct value *value)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->values[i] == value)
            return true;
    return false;
}

static void add_source(struct sources *sources, const struct value *value)
{
    if (value && sources->count < MAX_SOURCES && !value->tensor && !value->cells &&
        !dtype_is_integer(value->dtype) && !contains(sources, value))
        sources->values[sources->count++] = value;
}

/* The value and the nearest tensors from which arithmetic makes it. */
static struct sources sources_of(const struct value *value)
{
    struct sources sources = {0};
    add_source(&sources, value);
    for (size_t i = 0; i < sources.count; i++) {
        const struct node *node = sources.values[i]->producer;
        for (size_t at = 0; node && is_arithmetic(node) && at < 2; at++)
            add_source(&sources, node_input(node, at));
    }
    return sources;
}

static bool is_related(const struct sources *sources, const struct value *value)
{
    struct sources its = sources_of(value);
    for (size_t i = 0; i < its.count; i++)
        if (contains(sources, its.values[i]))
            return true;
    return false;
}

static bool extend(struct trail *trail, const struct value *value, const struct sources *sources,
                   int *visits)
{
    for (const struct use *use = value->uses; use && ++*visits < MAX_VISITS; use = use->next) {
        const struct node *node = use->node;
        if (!node || (!is_arithmetic(node) && node->op != OP_BATCH_NORM))
            continue;
        const struct value *other = node_input(node, use == node->inputs);
        trail->nodes[trail->count] = node;
        trail->others[trail->count++] = other;
        bool multiplies = node->op == OP_MUL || node->op == OP_DIV || node->op == OP_BATCH_NORM;
        if ((multiplies && is_related(sources, other)) ||
            (trail->count < MAX_TRAIL && extend(trail, node->outputs[0], sources, visits)))
            return true;
        trail->count--;
    }
    return false;
}

bool trail_to_product(const struct value *start, const struct value *x, struct trail *trail)
{
    struct sources sources = sources_of(x);
    int visits = 0;
    trail->count = 0;
    return extend(trail, start, &sources, &visits);
}

bool trail_has(const struct trail *trail, size_t count, enum op op, enum op other_op)
{
    for (size_t i = 0; i < count; i++)
        if (trail->nodes[i]->op == op || trail->nodes[i]->op == other_op)
            return true;
    return false;
}

bool is_centred(const struct value *value)
{
    struct sources sources = sources_of(value);
    for (size_t i = 0; i < sources.count; i++) {
        const struct node *node = sources.values[i]->producer;
        enum op op = node ? node->op : OP_UNKNOWN;
        bool reduces = op == OP_REDUCE_MEAN || op == OP_REDUCE_SUM || op == OP_GLOBAL_AVERAGE_POOL;
        if (reduces && contains(&sources, node_input(node, 0)))
            return true;
    }
    return false;
}
