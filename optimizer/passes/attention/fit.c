/*
 * Gives the fused node dims that its kernel takes. It cannot repeat keys over the batch, so rows
 * that share their keys become one longer row. And most kernels crash on, refuse or garble some
 * empty tensors.
 */
#include "optimizer/passes/attention/plan.h"
#include "optimizer/rewrite/reshape.h"

#define PAD_OPSET 11

bool plan_joins_rows(const struct plan *plan)
{
    return !dim_equal(plan->batch, plan->key_batch);
}

struct gaps {
    bool rows, queries, keys;
};

/* Which of the fused node's axes may be empty. */
static struct gaps gaps_of(const struct site *site, const struct plan *plan, enum footing footing)
{
    const struct attention *a = &site->a;
    if (a->was_fused)
        return (struct gaps){0};
    bool has_rows = a->is_single || dim_is_positive(plan->batch, footing);
    bool has_tokens =
        site->context->options->assumptions & TOKEN_ASSUMPTIONS && dim_at_most(a->queries, a->keys);
    return (struct gaps){!a->is_single && !dim_is_positive(plan->key_batch, footing),
                         !(has_tokens || dim_is_positive(a->queries, footing)) ||
                             (plan_joins_rows(plan) && !has_rows),
                         !(has_tokens || dim_is_positive(plan_keys(site, plan), footing))};
}

static bool has_gaps(struct gaps gaps)
{
    return gaps.rows || gaps.queries || gaps.keys;
}

static bool pad_instead(const struct site *site, struct plan *plan)
{
    plan->empty = EMPTY_PADDED;
    plan->cost += 4 * COST_COPY;
    return site->context->model->opset >= PAD_OPSET;
}

static bool reshape_instead(const struct site *site, struct plan *plan)
{
    plan->empty = EMPTY_RESHAPED;
    return site->context->model->opset >= PAD_OPSET;
}

/*
 * Older releases crash without rows. They also crash with keys but no queries, unless there is a
 * bias; and with merged keys and no mask, they take a way that needs both queries and keys.
 */
static bool avoid_crashes(const struct site *site, struct plan *plan)
{
    struct gaps gaps = gaps_of(site, plan, FOOTING_OLDER_RUNTIME);
    bool is_plain = plan->masking == MASK_NONE && !plan->is_causal;
    if (gaps.rows && !reshape_instead(site, plan))
        return false;
    if (plan->masking == MASK_BIAS)
        return true;
    if (is_plain)
        return plan->form != KEYS_MERGED || (!has_gaps(gaps) && plan->empty == EMPTY_PASSES) ||
               pad_instead(site, plan);
    if (!gaps.queries || dim_equal(site->a.queries, site->a.keys))
        return true;
    plan->masking = MASK_BIAS;
    plan->is_causal = false;
    return masking_can_build(site, plan);
}

static bool spare_multi_head(const struct site *site, struct plan *plan)
{
    if (!avoid_crashes(site, plan))
        return false;
    struct shape keys = {1, {site->a.keys}};
    plan->clears_result = plan->empty != EMPTY_PADDED &&
                          gaps_of(site, plan, FOOTING_OLDER_RUNTIME).keys &&
                          !dim_at_most(site->a.queries, site->a.keys);
    return !plan->clears_result ||
           (site->context->model->opset >= PAD_OPSET && sizes_can_build(&site->sizes, &keys));
}

bool plan_emptiness(const struct site *site, struct plan *plan)
{
    struct gaps gaps = gaps_of(site, plan, FOOTING_PROOF);
    plan->empty = EMPTY_PASSES;
    plan->clears_result = false;
    if (plan->op == OP_MS_ATTENTION)
        return true;
    /* Joining rows takes a -1, which needs a batch; parting them needs allowzero, or no zero. */
    bool lacks_allow_zero = site->context->model->opset < ALLOW_ZERO_OPSET;
    if (plan_joins_rows(plan) && (lacks_allow_zero ? has_gaps(gaps) : gaps.rows) &&
        !reshape_instead(site, plan))
        return false;
    if (plan->op == OP_MS_MULTI_HEAD_ATTENTION)
        return target_allows(site->context, FORM_EMPTY_MULTI_HEAD) || spare_multi_head(site, plan);
    /* The other two take no empty tensor in any release. */
    if (!has_gaps(gaps))
        return true;
    /* The copies are worth it only where no other operator has a cap. */
    return (plan->op == OP_ATTENTION || site->a.cap != 0) && pad_instead(site, plan);
}

bool plan_needs_empty_form(const struct site *site, const struct plan *plan)
{
    struct plan spared = *plan;
    return plan->op == OP_MS_MULTI_HEAD_ATTENTION &&
           (!spare_multi_head(site, &spared) || spared.empty != plan->empty ||
            spared.masking != plan->masking || spared.clears_result != plan->clears_result);
}

static struct dim at_least_one(struct dim dim)
{
    return dim_is_positive(dim, FOOTING_PROOF) ? dim : dim_max(dim, dim_of(1));
}

static struct shape padded_shape(struct shape shape)
{
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = at_least_one(shape.dims[axis]);
    return shape;
}

int length_axis(const struct value *x)
{
    return x->rank == 4 ? 2 : 1;
}

/* The same elements in the keys' number of rows, and in one row if there are none. */
static struct value *regroup(struct builder *b, struct site *site, const struct plan *plan,
                             struct value *x)
{
    struct shape target = value_shape(x);
    target.dims[0] = at_least_one(plan->key_batch);
    target.dims[length_axis(x)] = dim_of(-1);
    x = BUILD(b, OP_RESHAPE, x, sizes_build(b, &site->sizes, &target));
    sizes_offer(&site->sizes, x);
    return x;
}

/* Pad's input for adding one entry to each empty axis. */
static struct value *build_pads(struct builder *b, struct site *site, const struct shape *shape)
{
    struct {
        const struct graph *graph;
        struct dim dims[4];
    } key = {b->graph, {dim_of(-1), dim_of(-1), dim_of(-1), dim_of(-1)}};
    struct shape unsure = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        key.dims[axis] = unsure.dims[axis] =
            dim_is_positive(shape->dims[axis], FOOTING_PROOF) ? dim_of(1) : shape->dims[axis];
    struct value *pads = context_recall(b->context, &key, sizeof key);
    if (pads)
        return pads;
    struct value *is_empty =
        BUILD(b, OP_EQUAL, sizes_build(b, &site->sizes, &unsure), build_scalar(b, DTYPE_I64, 0));
    struct value *before = build_filled(b, DTYPE_I64, INTS(shape->rank), 0);
    pads = build_concat(b, 0, VALUES(before, build_cast(b, is_empty, DTYPE_I64)));
    context_remember(b->context, &key, sizeof key, pads);
    return pads;
}

static struct value *pad(struct builder *b, struct site *site, struct value *x)
{
    struct shape shape = value_shape(x);
    struct shape padded = padded_shape(shape);
    if (shape_equal(&shape, &padded))
        return x;
    sizes_offer(&site->sizes, x);
    x = BUILD(b, OP_PAD, x, build_pads(b, site, &shape));
    value_refine(x, x->dtype, padded);
    sizes_offer(&site->sizes, x);
    return x;
}

struct value *fit_query(struct builder *b, struct site *site, const struct plan *plan,
                        struct value *x)
{
    x = plan->empty == EMPTY_PADDED ? pad(b, site, x) : x;
    return plan->empty == EMPTY_RESHAPED || plan_joins_rows(plan) ? regroup(b, site, plan, x) : x;
}

struct value *fit_key(struct builder *b, struct site *site, const struct plan *plan,
                      struct value *x)
{
    if (plan_adds_key(site, plan)) {
        int64_t pads[8] = {0};
        pads[x->rank + length_axis(x)] = 1;
        x = BUILD(b, OP_PAD, x, build_ints(b, pads, 2 * (size_t)x->rank));
    }
    if (plan->empty == EMPTY_PASSES)
        return x;
    return plan->empty == EMPTY_PADDED ? pad(b, site, x) : regroup(b, site, plan, x);
}

/*
 * The queries of all rows must follow each other, so the heads step aside meanwhile. A -1 for the
 * queries is left to the Reshape, which needs a mask that is not empty.
 */
static struct value *join_mask(struct builder *b, struct site *site, struct value *mask,
                               struct shape shape)
{
    bool is_open = dim_is(shape.dims[2], -1);
    if (!is_open && dim_is(shape.dims[1], 1))
        return sizes_reshape(b, &site->sizes, mask, &shape);
    struct shape by_query = {4, {shape.dims[0], shape.dims[2], shape.dims[1], shape.dims[3]}};
    mask = build_transpose(b, mask, INTS(0, 2, 1, 3));
    mask = is_open ? BUILD(b, OP_RESHAPE, mask, sizes_build(b, &site->sizes, &by_query))
                   : sizes_reshape(b, &site->sizes, mask, &by_query);
    return build_transpose(b, mask, INTS(0, 2, 1, 3));
}

static bool reshapes_without_zeros(const struct site *site, const struct plan *plan)
{
    return plan->empty == EMPTY_RESHAPED && site->context->model->opset < ALLOW_ZERO_OPSET;
}

/* Where a Reshape cannot be told to make a dim 0, a padded mask is cut to size. */
static struct value *cut_mask(struct builder *b, struct site *site, const struct plan *plan,
                              struct value *mask, const struct shape *fitted)
{
    mask = pad(b, site, mask);
    if (plan_joins_rows(plan)) {
        struct shape joined = {4,
                               {fitted->dims[0], fitted->dims[1], dim_of(-1), value_dim(mask, 3)}};
        mask = join_mask(b, site, mask, joined);
    }
    mask = BUILD(b, OP_SLICE, mask, build_filled(b, DTYPE_I64, INTS(fitted->rank), 0),
                 sizes_build(b, &site->sizes, fitted));
    value_refine(mask, mask->dtype, *fitted);
    return mask;
}

struct value *fit_mask(struct builder *b, struct site *site, const struct plan *plan,
                       struct value *mask, const struct shape *fitted)
{
    if (reshapes_without_zeros(site, plan))
        return cut_mask(b, site, plan, mask, fitted);
    mask = plan->empty == EMPTY_PADDED ? pad(b, site, mask) : mask;
    if (plan_joins_rows(plan))
        return join_mask(b, site, mask, *fitted);
    return plan->empty == EMPTY_RESHAPED ? sizes_reshape(b, &site->sizes, mask, fitted) : mask;
}

/* Once the spare row is cut off, each 0 in the target copies a 0. */
static struct value *part_rows(struct builder *b, struct site *site, struct value *x,
                               const struct shape *shape)
{
    struct shape rows = {1, {shape->dims[0]}};
    x = BUILD(b, OP_SLICE, x, build_ints(b, INTS(0)), sizes_build(b, &site->sizes, &rows));
    return BUILD(b, OP_RESHAPE, x, sizes_build(b, &site->sizes, shape));
}

static struct value *zeros_without_keys(struct builder *b, struct site *site, struct value *x)
{
    struct value *keys = sizes_build(b, &site->sizes, &(struct shape){1, {site->a.keys}});
    return BUILD(b, OP_WHERE, build_cast(b, keys, DTYPE_BOOL), x, build_scalar(b, x->dtype, 0));
}

struct value *unfit(struct builder *b, struct site *site, const struct plan *plan, struct value *x,
                    const struct shape *shape)
{
    struct shape fitted = plan->empty == EMPTY_PADDED ? padded_shape(*shape) : *shape;
    if (plan->clears_result)
        x = zeros_without_keys(b, site, x);
    if (reshapes_without_zeros(site, plan))
        x = part_rows(b, site, x, shape);
    else if (plan->empty == EMPTY_RESHAPED || plan_joins_rows(plan))
        x = sizes_reshape_plainly(b, &site->sizes, x, &fitted);
    if (!shape_equal(&fitted, shape)) {
        struct shape ends = {2, {shape->dims[0], shape->dims[length_axis(x)]}};
        x = BUILD(b, OP_SLICE, x, build_ints(b, INTS(0, 0)), sizes_build(b, &site->sizes, &ends),
                  build_ints(b, INTS(0, length_axis(x))));
    }
    value_refine(x, x->dtype, *shape);
    return x;
}
