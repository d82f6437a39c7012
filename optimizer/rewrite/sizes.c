#include "optimizer/rewrite/sizes.h"

/* Each subgraph starts afresh, so the work per graph has to be bounded. */
#define MAX_INPUTS_OFFERED 512
#define MAX_FORMULA_DEPTH 8
#define WHERE_OPSET 9
#define INTEGER_MAX_OPSET 12

struct integers_key {
    int32_t dtype, rank;
    struct dim items[MAX_RANK];
};

static void offer_inputs(struct sizes *sizes, const struct graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count && i < MAX_INPUTS_OFFERED; i++)
        sizes_offer(sizes, graph->inputs.items[i].value);
}

void sizes_init(struct sizes *sizes, const struct graph *graph)
{
    *sizes = (struct sizes){.opset = graph->model->opset};
    sizes->sources.arena = sizes->integers.arena = graph->model->scratch;
    offer_inputs(sizes, graph->model->graph);
    if (graph->owner)
        offer_inputs(sizes, graph);
}

static size_t key_size(size_t count)
{
    return offsetof(struct integers_key, items) + count * sizeof(struct dim);
}

/* The key's size, or 0 unless the value is a scalar or a vector with a symbolic element. */
static size_t key_of(const struct value *value, struct integers_key *key)
{
    if (!value->cells || value->rank > 1 || value->cell_count > MAX_RANK ||
        !dtype_is_integer(value->dtype) || !value_cells(value) || value_is_evaluated(value))
        return 0;
    key->dtype = (int32_t)value->dtype;
    key->rank = value->rank;
    for (int i = 0; i < value->cell_count; i++)
        key->items[i] = dim_resolve(value->cells[i].integer);
    return key_size((size_t)value->cell_count);
}

static struct value *holder_of(const struct sizes *sizes, const struct integers_key *key,
                               size_t size)
{
    struct value *value = size ? table_get(&sizes->integers, key, size) : NULL;
    return value && !value->dead ? value : NULL;
}

struct value *sizes_same_as(const struct sizes *sizes, const struct value *value)
{
    struct integers_key key;
    return holder_of(sizes, &key, key_of(value, &key));
}

const struct size_source *sizes_source(const struct sizes *sizes, struct dim dim)
{
    dim = dim_resolve(dim);
    const struct size_source *source = table_get(&sizes->sources, &dim, sizeof dim);
    return source && !(source->value && source->value->dead) ? source : NULL;
}

static void add_source(struct sizes *sizes, struct dim dim, struct size_source source)
{
    struct arena *arena = sizes->sources.arena;
    if (dim.terms && !sizes_source(sizes, dim))
        table_set(&sizes->sources, arena_copy(arena, &dim, 1, sizeof dim), sizeof dim,
                  arena_copy(arena, &source, 1, sizeof source));
}

bool sizes_offer_sum(struct sizes *sizes, struct dim a, struct dim b)
{
    struct dim sum = dim_add(a, b);
    if (!dim_is_known(sum) || !sizes_can_build(sizes, &(struct shape){2, {a, b}}))
        return false;
    add_source(sizes, sum, (struct size_source){.step = {DIM_ADD, {a, b}}});
    return true;
}

void sizes_offer(struct sizes *sizes, struct value *value)
{
    struct arena *arena = sizes->sources.arena;
    for (int axis = 0; axis < value->rank; axis++)
        add_source(sizes, value_dim(value, axis),
                   (struct size_source){.value = value, .axis = axis});
    struct integers_key key;
    size_t size = key_of(value, &key);
    if (size && !holder_of(sizes, &key, size))
        table_set(&sizes->integers, arena_copy(arena, &key, size, 1), size, value);
}

void sizes_exchange(struct sizes *sizes, const struct value *offered, struct value *with)
{
    struct integers_key key;
    size_t size = key_of(offered, &key);
    if (size)
        table_set(&sizes->integers, arena_copy(sizes->integers.arena, &key, size, 1), size, with);
}

static struct value *find_vector(const struct sizes *sizes, const struct dim *dims, int count)
{
    struct integers_key key = {DTYPE_I64, 1, {{0}}};
    for (int i = 0; i < count; i++)
        key.items[i] = dim_resolve(dims[i]);
    return holder_of(sizes, &key, key_size((size_t)count));
}

static bool can_build(const struct sizes *sizes, struct dim dim, int depth)
{
    if (!dim_resolve(dim).terms || sizes_source(sizes, dim))
        return true;
    struct dim_step step = dim_last_step(dim);
    return depth && step.kind != DIM_NONE && sizes->opset >= WHERE_OPSET &&
           can_build(sizes, step.operands[0], depth - 1) &&
           can_build(sizes, step.operands[1], depth - 1);
}

bool sizes_can_build(const struct sizes *sizes, const struct shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (!can_build(sizes, shape->dims[i], sizes->computes ? MAX_FORMULA_DEPTH : 0))
            return false;
    return shape->rank >= 0;
}

static struct value *offered(struct sizes *sizes, struct value *value)
{
    sizes_offer(sizes, value);
    return value;
}

static struct value *build_whole_shape(struct builder *b, struct sizes *sizes, struct value *of)
{
    struct value *found = find_vector(sizes, of->dims, of->rank);
    return found ? found : offered(sizes, BUILD(b, OP_SHAPE, of));
}

static struct value *build_run(struct builder *b, struct sizes *sizes,
                               const struct size_source *source, int count)
{
    struct value *found = find_vector(sizes, source->value->dims + source->axis, count);
    if (found || count == source->value->rank)
        return found ? found : build_whole_shape(b, sizes, source->value);
    if (b->graph->model->opset >= 15) {
        struct node *node = STAGE(b, OP_SHAPE, source->value);
        stage_int(node, "start", source->axis);
        stage_int(node, "end", source->axis + count);
        return offered(sizes, stage_finish(node));
    }
    int64_t axes[MAX_RANK];
    for (int i = 0; i < count; i++)
        axes[i] = source->axis + i;
    struct value *whole = build_whole_shape(b, sizes, source->value);
    return offered(sizes, build_gather(b, whole, 0, build_ints(b, axes, (size_t)count)));
}

static struct value *build_step(struct builder *b, struct sizes *sizes, const struct dim_step *step)
{
    static const enum op ops[] = {
        [DIM_ADD] = OP_ADD, [DIM_MUL] = OP_MUL, [DIM_MIN] = OP_MIN, [DIM_MAX] = OP_MAX};
    struct value *first = sizes_build(b, sizes, &(struct shape){1, {step->operands[0]}});
    struct value *second = sizes_build(b, sizes, &(struct shape){1, {step->operands[1]}});
    /* A real broadcast, unlike arithmetic, tells a later run how the lengths are related. */
    if (step->kind == DIM_BROADCAST) {
        struct value *line = BUILD(b, OP_EXPAND, build_scalar(b, DTYPE_F32, 0), first);
        return BUILD(b, OP_SHAPE, BUILD(b, OP_EXPAND, line, second));
    }
    if (step->kind == DIM_ADD || step->kind == DIM_MUL || sizes->opset >= INTEGER_MAX_OPSET)
        return BUILD(b, ops[step->kind], first, second);
    struct value *takes_first =
        BUILD(b, step->kind == DIM_MIN ? OP_LESS : OP_GREATER, first, second);
    return BUILD(b, OP_WHERE, takes_first, first, second);
}

static struct value *build_computed(struct builder *b, struct sizes *sizes, struct dim dim)
{
    struct value *value = find_vector(sizes, &dim, 1);
    if (value)
        return value;
    const struct size_source *source = sizes_source(sizes, dim);
    struct dim_step step = source ? source->step : dim_last_step(dim);
    if (step.kind == DIM_NONE)
        trap_raise(b->graph->model->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: a size cannot be computed");
    value = build_step(b, sizes, &step);
    value_refine_cells(value, &(union cell){dim});
    return offered(sizes, value);
}

/* How many of the dims, from the first on, follow each other in its source. */
static int run_length(const struct size_source *source, const struct dim *dims, int most)
{
    int count = !source->value;
    while (source->value && count < most && source->axis + count < source->value->rank &&
           dim_equal(dims[count], value_dim(source->value, source->axis + count)))
        count++;
    return count;
}

bool sizes_are_one_run(const struct size_source *source, const struct shape *shape)
{
    return run_length(source, shape->dims, shape->rank) == shape->rank;
}

struct value *sizes_build(struct builder *b, struct sizes *sizes, const struct shape *shape)
{
    struct value *parts[MAX_RANK];
    size_t part_count = 0;
    struct value *found = find_vector(sizes, shape->dims, shape->rank);
    if (found || !shape->rank)
        return found ? found : build_ints(b, NULL, 0);
    for (int at = 0; at < shape->rank;) {
        int64_t constants[MAX_RANK];
        int count = 0;
        while (at + count < shape->rank && dim_constant(shape->dims[at + count], &constants[count]))
            count++;
        if (count) {
            parts[part_count++] = build_ints(b, constants, (size_t)count);
        } else {
            const struct size_source *source = sizes_source(sizes, shape->dims[at]);
            bool is_held = source && source->value;
            count = is_held ? run_length(source, shape->dims + at, shape->rank - at) : 1;
            parts[part_count++] = is_held ? build_run(b, sizes, source, count)
                                          : build_computed(b, sizes, shape->dims[at]);
        }
        at += count;
    }
    return offered(sizes, build_concat(b, 0, parts, part_count));
}

struct value *sizes_build_scalar(struct builder *b, struct sizes *sizes, struct dim dim)
{
    int64_t constant = 0;
    if (dim_constant(dim, &constant))
        return build_scalar(b, DTYPE_I64, (double)constant);
    const struct size_source *source = sizes_source(sizes, dim);
    bool is_held = source && source->value;
    struct value *whole =
        is_held ? build_whole_shape(b, sizes, source->value) : build_computed(b, sizes, dim);
    struct value *axis = build_scalar(b, DTYPE_I64, is_held ? source->axis : 0);
    return offered(sizes, build_gather(b, whole, 0, axis));
}

struct shape settle_broadcast(struct shape *shape, const struct shape *full)
{
    struct shape expansion = *shape;
    bool expands = false;
    for (int i = 0; i < shape->rank && shape->rank <= full->rank; i++) {
        struct dim length = full->dims[full->rank - shape->rank + i];
        bool is_unsure = !dim_is(shape->dims[i], 1) && !dim_equal(shape->dims[i], length);
        expansion.dims[i] = is_unsure ? length : dim_of(1);
        shape->dims[i] = is_unsure ? length : shape->dims[i];
        expands |= is_unsure;
    }
    return expands ? expansion : shape_of_rank(0);
}

struct value *sizes_expand(struct builder *b, struct sizes *sizes, struct value *x,
                           const struct shape *expansion)
{
    return expansion->rank ? BUILD(b, OP_EXPAND, x, sizes_build(b, sizes, expansion)) : x;
}

struct value *expand_to(struct builder *b, struct sizes *sizes, struct value *x, struct shape shape)
{
    struct shape full = value_shape(x);
    bool is_idle = true;
    for (int i = 0; i < shape.rank; i++) {
        if (dim_equal(shape.dims[i], full.dims[i]))
            shape.dims[i] = dim_of(1);
        full.dims[i] = dim_is(shape.dims[i], 1) ? full.dims[i] : shape.dims[i];
        is_idle = is_idle && dim_is(shape.dims[i], 1);
    }
    if (is_idle)
        return x;
    x = BUILD(b, OP_EXPAND, x, sizes_build(b, sizes, &shape));
    value_refine(x, x->dtype, full);
    return x;
}
