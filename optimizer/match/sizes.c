#include "optimizer/match/sizes.h"

/* Each subgraph starts afresh, so the work per graph has to be bounded. */
#define MAX_INPUTS_OFFERED 512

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
    *sizes = (struct sizes){0};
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
    add_source(sizes, sum, (struct size_source){.op = OP_ADD, .operands = {a, b}});
    return true;
}

void sizes_offer_maximum(struct sizes *sizes, struct dim dim)
{
    struct shape both = {.rank = 2};
    if (sizes_source(sizes, dim) || !dim_as_maximum(dim, both.dims))
        return;
    sizes_offer_maximum(sizes, both.dims[0]);
    sizes_offer_maximum(sizes, both.dims[1]);
    if (sizes_can_build(sizes, &both))
        add_source(sizes, dim_resolve(dim),
                   (struct size_source){.op = OP_MAX, .operands = {both.dims[0], both.dims[1]}});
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

static struct value *find_vector(const struct sizes *sizes, const struct dim *dims, int count)
{
    struct integers_key key = {DTYPE_I64, 1, {{0}}};
    for (int i = 0; i < count; i++)
        key.items[i] = dim_resolve(dims[i]);
    return holder_of(sizes, &key, key_size((size_t)count));
}

bool sizes_can_build(const struct sizes *sizes, const struct shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (dim_resolve(shape->dims[i]).terms && !sizes_source(sizes, shape->dims[i]))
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

static struct value *build_computed(struct builder *b, struct sizes *sizes,
                                    const struct size_source *source)
{
    const struct dim *operands = source->operands;
    struct dim result = (source->op == OP_ADD ? dim_add : dim_max)(operands[0], operands[1]);
    struct value *found = find_vector(sizes, &result, 1);
    if (found)
        return found;
    struct value *first = sizes_build(b, sizes, &(struct shape){1, {operands[0]}});
    return offered(sizes, BUILD(b, source->op, first,
                                sizes_build(b, sizes, &(struct shape){1, {operands[1]}})));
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
            count = run_length(source, shape->dims + at, shape->rank - at);
            parts[part_count++] = source->value ? build_run(b, sizes, source, count)
                                                : build_computed(b, sizes, source);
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
    struct value *whole = source->value ? build_whole_shape(b, sizes, source->value)
                                        : build_computed(b, sizes, source);
    return offered(sizes, build_gather(b, whole, 0, build_scalar(b, DTYPE_I64, source->axis)));
}

/* -1 goes to the dim at `open`, if that is one which needs it. */
static bool spell_target(const struct shape *from, const struct shape *to, int open,
                         struct shape *target)
{
    bool is_open = false;
    bool others_have_elements = true;
    *target = *to;
    for (int i = 0; i < to->rank; i++) {
        bool is_symbolic = dim_resolve(to->dims[i]).terms != NULL;
        bool is_copy = i < from->rank && dim_equal(from->dims[i], to->dims[i]);
        bool has_elements = dim_at_least(to->dims[i], 1);
        if (is_symbolic && !is_copy && i == open) {
            target->dims[i] = dim_of(-1);
            is_open = true;
            continue;
        }
        if (!is_copy && !has_elements)
            return false;
        if (is_symbolic && is_copy)
            target->dims[i] = dim_of(0);
        others_have_elements = others_have_elements && has_elements;
    }
    return to->rank >= 0 && (open < 0 || (is_open && others_have_elements));
}

static bool choose_target(const struct sizes *sizes, const struct shape *from,
                          const struct shape *to, struct shape *target)
{
    int64_t constants[MAX_RANK];
    for (int open = to->rank - 1; open >= -1; open--)
        if (spell_target(from, to, open, target) &&
            (sizes ? sizes_can_build(sizes, target) : shape_constants(target, constants)))
            return true;
    return false;
}

bool reshape_target(const struct shape *from, const struct shape *to, int64_t *target)
{
    struct shape spelled;
    return choose_target(NULL, from, to, &spelled) && shape_constants(&spelled, target);
}

/* The axes of length 1 that `longer` has beyond `shorter`, if that is all. Returns how many, or 0.
 */
static size_t extra_units(const struct shape *shorter, const struct shape *longer, int64_t *axes)
{
    size_t count = 0;
    int at = 0;
    for (int axis = 0; axis < longer->rank; axis++) {
        if (at < shorter->rank && dim_equal(shorter->dims[at], longer->dims[axis]))
            at++;
        else if (dim_is(longer->dims[axis], 1))
            axes[count++] = axis;
        else
            return 0;
    }
    return at == shorter->rank ? count : 0;
}

bool sizes_can_reshape(const struct sizes *sizes, const struct shape *from, const struct shape *to)
{
    struct shape target;
    int64_t axes[MAX_RANK];
    return shape_equal(from, to) || extra_units(from, to, axes) || extra_units(to, from, axes) ||
           choose_target(sizes, from, to, &target);
}

struct value *sizes_reshape(struct builder *b, struct sizes *sizes, struct value *x,
                            const struct shape *to)
{
    struct shape from = value_shape(x);
    struct shape target;
    int64_t axes[MAX_RANK];
    if (shape_equal(&from, to))
        return x;
    size_t count =
        from.rank < to->rank ? extra_units(&from, to, axes) : extra_units(to, &from, axes);
    if (count)
        return (from.rank < to->rank ? build_unsqueeze : build_squeeze)(b, x, axes, count);
    if (!choose_target(sizes, &from, to, &target))
        trap_raise(b->graph->model->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: %s cannot be reshaped", value_label(x));
    struct value *result = BUILD(b, OP_RESHAPE, x, sizes_build(b, sizes, &target));
    value_refine(result, x->dtype, *to);
    return result;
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
