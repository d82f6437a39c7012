/*
 * Builds RotaryEmbedding. The graph's own cosines and sines become its caches, a row for each
 * token, so it is right for any positions and any scaling of the angles.
 */
#include "optimizer/passes/rotary/rotary.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/reshape.h"
#include "optimizer/target/target.h"

static enum op fused_op(const struct context *context)
{
    return context->options->target == TARGET_ONNX ? OP_ROTARY : OP_MS_ROTARY;
}

/* The dim of a table that broadcasts against x's `axis`. */
static struct dim table_dim(const struct rotation *r, const struct value *table, int axis)
{
    return r->x->rank - axis > table->rank ? dim_of(1) : value_dim(table, axis - r->x->rank);
}

static int length_axis(const struct rotation *r)
{
    return r->head_axis == 1 ? 2 : 1;
}

static bool repeats_along(const struct rotation *r, int axis)
{
    return dim_is(table_dim(r, r->cos, axis), 1) && dim_is(table_dim(r, r->sin, axis), 1);
}

bool rotation_check(const struct context *context, struct rotation *r, struct reason *why)
{
    int64_t heads = 0;
    if (!target_runs(context, fused_op(context), r->x->dtype, why))
        return false;
    r->head_axis = -1;
    for (int axis = 2; r->x->rank == 4 && axis >= 1; axis--)
        if (repeats_along(r, axis) && dim_constant(value_dim(r->x, axis), &heads) && heads > 0 &&
            heads <= INT16_MAX)
            r->head_axis = axis;
    if (r->x->rank != 3 && r->head_axis < 0)
        return decline(why, WHY_LAYOUT,
                       "%s is not known to have a batch, a length and a constant number of heads "
                       "that share their angles",
                       value_label(r->x));
    /* Expand came with opset 8, and Range with 11. */
    if (context->model->opset < 11)
        return decline(why, WHY_TARGET, "the positions need opset 11");
    return true;
}

/* What is built once for all the layers that share their angles. */
struct table_key {
    const struct graph *graph;
    int64_t table, size, layout;
    struct dim batch, length;
};

static bool has_batch(const struct builder *b, const struct rotation *r)
{
    return fused_op(b->context) == OP_ROTARY || !repeats_along(r, 0);
}

static struct table_key key_of(const struct builder *b, const struct rotation *r,
                               const struct value *table)
{
    return (struct table_key){b->graph,
                              table ? (int64_t)table->id : -1,
                              table ? r->size : 0,
                              table ? r->is_interleaved | (r->head_axis + 1) << 1 : 0,
                              has_batch(b, r) ? value_dim(r->x, 0) : dim_of(1),
                              value_dim(r->x, length_axis(r))};
}

/* The kernel wants a row for each position of a sequence, even where the batch has none. */
static struct value *build_rows_of_angles(struct builder *b, struct sizes *sizes,
                                          struct value *cache, const struct shape *tokens)
{
    struct shape pads = {4, {dim_of(0), dim_of(0), tokens->dims[1], dim_of(0)}};
    cache = build_reshape(b, cache, INTS(-1, tokens->dims[2].constant));
    return dim_is_positive(tokens->dims[0], FOOTING_PROOF)
               ? cache
               : BUILD(b, OP_PAD, cache, sizes_build(b, sizes, &pads));
}

/* [batch, length, size/2] for the standard operator, and with the first two merged for the other.
 */
static struct value *build_cache(struct builder *b, struct sizes *sizes, const struct rotation *r,
                                 struct value *table)
{
    struct table_key key = key_of(b, r, table);
    struct value *cache = context_recall(b->context, &key, sizeof key);
    if (cache)
        return cache;
    cache = table;
    if (dim_is(value_dim(table, -1), r->size))
        cache = BUILD(b, OP_SLICE, table, build_ints(b, INTS(0)),
                      build_ints(b, INTS(r->is_interleaved ? r->size : r->size / 2)),
                      build_ints(b, INTS(-1)), build_ints(b, INTS(1 + r->is_interleaved)));
    struct shape full = shape_of_rank(r->x->rank);
    bool expands = false;
    for (int axis = 0; axis < full.rank; axis++) {
        full.dims[axis] = !axis                    ? key.batch
                          : axis == length_axis(r) ? key.length
                          : axis == full.rank - 1  ? dim_of(r->size / 2)
                                                   : dim_of(1);
        expands = expands || !dim_equal(full.dims[axis], table_dim(r, cache, axis));
    }
    if (expands) {
        cache = BUILD(b, OP_EXPAND, cache, sizes_build(b, sizes, &full));
        value_refine(cache, cache->dtype, full);
    }
    struct shape tokens = {3, {key.batch, key.length, dim_of(r->size / 2)}};
    if (fused_op(b->context) == OP_ROTARY)
        cache = sizes_reshape(b, sizes, cache, &tokens);
    else
        cache = build_rows_of_angles(b, sizes, cache, &tokens);
    context_remember(b->context, &key, sizeof key, cache);
    return cache;
}

/* Each token's row in the caches. A single number is the row at which every sequence starts. */
static struct value *build_rows(struct builder *b, struct sizes *sizes, const struct rotation *r)
{
    struct table_key key = key_of(b, r, NULL);
    if (dim_is(key.batch, 1))
        return build_ints(b, INTS(0));
    struct value *rows = context_recall(b->context, &key, sizeof key);
    if (rows)
        return rows;
    struct value *zero = build_scalar(b, DTYPE_I64, 0);
    struct shape tokens = {2, {key.batch, key.length}};
    struct value *dims = sizes_build(b, sizes, &tokens);
    struct value *count = build_reduce(b, OP_REDUCE_PROD, dims, INTS(0), false);
    rows = BUILD(b, OP_RANGE, zero, count, build_scalar(b, DTYPE_I64, 1));
    rows = sizes_reshape(b, sizes, rows, &tokens);
    context_remember(b->context, &key, sizeof key, rows);
    return rows;
}

static struct value *build_node(struct builder *b, struct sizes *sizes, const struct rotation *r,
                                struct value *x, int64_t heads)
{
    struct value *cos = build_cache(b, sizes, r, r->cos);
    struct value *sin = build_cache(b, sizes, r, r->sin);
    struct node *node = fused_op(b->context) == OP_ROTARY
                            ? STAGE(b, OP_ROTARY, x, cos, sin)
                            : STAGE(b, OP_MS_ROTARY, x, build_rows(b, sizes, r), cos, sin);
    stage_int(node, "num_heads", heads);
    /* OpenVINO refuses the runtime's operator without it. */
    stage_int(node, "interleaved", r->is_interleaved);
    if (!dim_is(value_dim(r->x, -1), r->size))
        stage_int(node, "rotary_embedding_dim", r->size);
    return stage_finish(node);
}

/* The value from which x is made by swapping its length and its heads, or NULL. */
static struct value *before_transpose(const struct rotation *r)
{
    const struct node *node = value_made_by(r->x, OP_TRANSPOSE);
    int order[MAX_RANK] = {0};
    bool swaps = node && r->head_axis == 1 && transpose_permutation(node, order) == 4 &&
                 order[0] == 0 && order[1] == 2 && order[2] == 1;
    return swaps ? node_input(node, 0) : NULL;
}

/* It runs on merged heads where it can, which is how the projection gives them and attention takes
 * them. */
static struct value *build_rotated(struct builder *b, struct sizes *sizes, const struct rotation *r)
{
    int64_t heads = r->head_axis < 0 ? 1 : value_dim(r->x, r->head_axis).constant;
    int64_t size = value_dim(r->x, -1).constant;
    struct value *swapped = before_transpose(r);
    if (!swapped && r->head_axis != 2)
        return build_node(b, sizes, r, r->x, heads);
    struct value *by_token = swapped ? swapped : r->x;
    struct value *result =
        build_node(b, sizes, r, build_reshape(b, by_token, INTS(0, 0, heads * size)), heads);
    result = build_reshape(b, result, INTS(0, 0, heads, size));
    return r->head_axis == 2 ? result : build_transpose(b, result, INTS(0, 2, 1, 3));
}

void rotation_build(struct builder *b, struct rotation *r)
{
    r->x = build_repeated(b, r->x, r->cos, r->result, 1U << (r->x->rank - 1));
    r->x = build_repeated(b, r->x, r->sin, r->result, 1U << (r->x->rank - 1));
    struct arena *scratch = b->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct sizes sizes;
    sizes_init(&sizes, b->graph);
    sizes_offer(&sizes, r->x);
    struct value *result = build_rotated(b, &sizes, r);
    if (r->result->rank > r->x->rank) {
        int64_t paired[MAX_RANK] = {0};
        paired[r->x->rank - 1] = r->size / 2;
        paired[r->x->rank] = 2;
        result = build_reshape(b, result, paired, (size_t)r->result->rank);
    }
    builder_replace(b, r->result, result);
    arena_rewind(scratch, mark);
}
