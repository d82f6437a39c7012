#include "optimizer/passes/rows/keep.h"

#include "optimizer/rewrite/sizes.h"

struct keeper {
    struct builder *b;
    const struct padding *padding;
    struct sizes sizes;
    struct shape grid; /* [batch, length] */
};

static struct value *number(struct keeper *k, double integer)
{
    return build_scalar(k->b, DTYPE_I64, integer);
}

static struct value *count_if(struct keeper *k, enum op test, struct value *a, struct value *b)
{
    return build_cast(k->b, BUILD(k->b, test, a, b), DTYPE_I64);
}

static struct value *size_of(struct keeper *k, struct dim dim)
{
    return sizes_build(k->b, &k->sizes, &(struct shape){1, {dim}});
}

static struct value *sum_by_sequence(struct keeper *k, struct value *x)
{
    return build_reduce(k->b, OP_REDUCE_SUM, x, INTS(1), true);
}

static struct dim fitting_length(const struct keeper *k, enum fit fit)
{
    struct dim total = value_dim(k->padding->mask, 1);
    bool has_past = !dim_is(k->padding->lengths[FIT_PAST], 0);
    if (fit == FIT_BATCH || fit == FIT_LENGTH)
        return k->grid.dims[fit == FIT_LENGTH];
    if (!has_past)
        return k->grid.dims[1];
    return fit == FIT_TOTAL ? total : dim_sub(total, k->grid.dims[1]);
}

static bool is_checked(const struct keeper *k, size_t index)
{
    const struct fitting *all = k->padding->fittings.items;
    struct dim own = value_dim(all[index].input, all[index].axis);
    for (size_t i = 0; i < index; i++)
        if (all[i].fit == all[index].fit && dim_equal(own, value_dim(all[i].input, all[i].axis)))
            return true;
    return dim_equal(own, fitting_length(k, all[index].fit));
}

/* How many of the axes that are supposed to have this length do not, as [1]. NULL for none. */
static struct value *count_misfits(struct keeper *k, enum fit fit)
{
    struct builder *b = k->b;
    LIST(struct value *) sizes = {0};
    for (size_t i = 0; i < k->padding->fittings.count; i++) {
        const struct fitting *f = &k->padding->fittings.items[i];
        if (f->fit == fit && !is_checked(k, i)) {
            struct value *size = size_of(k, value_dim(f->input, f->axis));
            *LIST_PUSH(b->graph->model->scratch, &sizes) = size;
        }
    }
    if (!sizes.count)
        return NULL;
    struct value *wanted = size_of(k, fitting_length(k, fit == FIT_PAST ? FIT_TOTAL : fit));
    if (fit == FIT_PAST)
        wanted = BUILD(b, OP_SUB, wanted, size_of(k, k->grid.dims[1]));
    return BUILD(b, OP_SUB, build_concat(b, 0, sizes.items, sizes.count), wanted);
}

/* 1 if the inputs fit together, else 0. NULL if they always do. */
static struct value *build_fit(struct keeper *k)
{
    struct value *misfits[FIT_COUNT];
    size_t count = 0;
    for (enum fit fit = 0; fit < FIT_COUNT; fit++)
        count += (misfits[count] = count_misfits(k, fit)) != NULL;
    if (!count)
        return NULL;
    struct value *all = BUILD(k->b, OP_ABS, build_concat(k->b, 0, misfits, count));
    return count_if(k, OP_EQUAL, build_reduce(k->b, OP_REDUCE_SUM, all, INTS(0), true),
                    number(k, 0));
}

struct value *build_fitted(struct builder *b, struct value *x, struct value *grid,
                           struct shape dims)
{
    struct shape own = value_shape(x);
    if (shape_equal(&own, &dims))
        return x;
    struct value *starts = BUILD(b, OP_MUL, grid, build_ints(b, INTS(0, -1)));
    /* Without tokens the start is 0 too, and so must the end be. */
    x = BUILD(b, OP_SLICE, x, starts, BUILD(b, OP_MUL, grid, build_ints(b, INTS(1, LARGEST_DIM))));
    struct value *lack = BUILD(b, OP_SUB, grid, BUILD(b, OP_SHAPE, x));
    x = BUILD(b, OP_PAD, x, build_concat(b, 0, VALUES(build_ints(b, INTS(0, 0)), lack)));
    value_refine(x, x->dtype, dims);
    return x;
}

/* Where the inputs do not fit together, every token counts as real. */
static struct value *build_padded(struct keeper *k)
{
    struct value *mask = k->padding->mask;
    mask = build_cast(k->b, mask, dtype_is_float(mask->dtype) ? DTYPE_F32 : DTYPE_I64);
    struct value *padded = build_scalar(k->b, mask->dtype, k->padding->padded);
    struct value *is_padded = build_fitted(k->b, count_if(k, OP_EQUAL, mask, padded),
                                           sizes_build(k->b, &k->sizes, &k->grid), k->grid);
    struct value *fits = build_fit(k);
    return fits ? BUILD(k->b, OP_MUL, is_padded, fits) : is_padded;
}

static struct value *build_range(struct keeper *k, struct dim count)
{
    return BUILD(k->b, OP_RANGE, number(k, 0), sizes_build_scalar(k->b, &k->sizes, count),
                 number(k, 1));
}

/* Indices are compared and not applied, as they may lie outside where the inputs do not fit. */
static struct value *build_selected_places(struct keeper *k, const struct selection *s,
                                           struct value *tokens)
{
    struct builder *b = k->b;
    bool is_gather = s->node->op == OP_GATHER;
    struct value *places = is_gather ? build_cast(b, node_input(s->node, 1), DTYPE_I64)
                                     : selection_apply_along(b, s, tokens, 0);
    places = build_reshape(b, places, INTS(-1, 1));
    struct value *hits = count_if(k, OP_EQUAL, places, tokens);
    if (is_gather && !dim_at_least(s->first, 0)) {
        struct value *from_end = BUILD(b, OP_SUB, tokens, size_of(k, k->grid.dims[1]));
        hits = BUILD(b, OP_ADD, hits, count_if(k, OP_EQUAL, places, from_end));
    }
    return build_reduce(b, OP_REDUCE_SUM, hits, INTS(0), true);
}

/* Above 0 at each row that it picks, in a shape that broadcasts to [batch, length]. */
static struct value *build_selected(struct keeper *k, const struct selection *s)
{
    struct builder *b = k->b;
    struct value *tokens = build_range(k, k->grid.dims[1]);
    if (s->axes != ROW_AXES)
        return build_selected_places(k, s, tokens);
    /* Each row gets a number, and the selection picks among those. */
    struct value *sequences = build_unsqueeze(b, build_range(k, k->grid.dims[0]), INTS(1));
    struct value *starts = BUILD(b, OP_MUL, sequences, size_of(k, k->grid.dims[1]));
    struct value *numbers = build_unsqueeze(b, BUILD(b, OP_ADD, starts, tokens), INTS(2));
    struct value *picked = build_reshape(b, selection_apply(b, s, numbers), INTS(-1));
    struct value *none = build_reshape(b, BUILD(b, OP_MUL, numbers, number(k, 0)), INTS(-1));
    struct value *flags =
        BUILD(b, OP_SCATTER_ELEMENTS, none, picked, BUILD(b, OP_ADD, picked, number(k, 1)));
    flags = build_gather(b, flags, 0, build_squeeze(b, numbers, INTS(2)));
    value_refine(flags, DTYPE_I64, k->grid);
    return flags;
}

/* Above 0 for a sequence in which some query may see no key, and so takes all values alike. */
static struct value *build_blind(struct keeper *k, unsigned doubts, struct value *real,
                                 struct value *selected)
{
    struct builder *b = k->b;
    struct value *seen = doubts & DOUBT_FIRST ? build_slice(b, real, 1, 0, 1) : real;
    struct value *blind = count_if(k, OP_EQUAL, sum_by_sequence(k, seen), number(k, 0));
    if (!(doubts & DOUBT_SELECTED) || !selected)
        return blind;
    struct value *padded = BUILD(b, OP_MUL, selected, BUILD(b, OP_SUB, number(k, 1), real));
    return BUILD(b, OP_ADD, blind, sum_by_sequence(k, padded));
}

static struct value *build_running_sum(struct keeper *k, struct value *x, int axis,
                                       bool is_exclusive)
{
    struct node *node = STAGE(k->b, OP_CUM_SUM, x, number(k, axis));
    if (is_exclusive)
        stage_int(node, "exclusive", 1);
    return stage_finish(node);
}

/* A dropped row takes a kept one of its own sequence, so that no NaN gets into another. */
static struct value *build_unpacking(struct keeper *k, struct value *kept)
{
    struct builder *b = k->b;
    struct value *so_far = build_running_sum(k, kept, 1, false);
    struct value *place = BUILD(b, OP_SUB, so_far, count_if(k, OP_GREATER, so_far, number(k, 0)));
    place = BUILD(b, OP_ADD, place, build_running_sum(k, sum_by_sequence(k, kept), 0, true));
    return BUILD(b, OP_MUL, build_unsqueeze(b, place, INTS(2)), build_ints(b, INTS(0, 1)));
}

/* The kept rows stay in the same order, so a packed value serves for both. */
static struct packing with_length_first(struct builder *b, const struct packing *packing)
{
    return (struct packing){build_gather(b, packing->there, 2, build_ints(b, INTS(1, 0))),
                            build_transpose(b, packing->back, INTS(1, 0, 2)),
                            build_transpose(b, packing->is_kept, INTS(1, 0, 2))};
}

struct kept_rows keep_build(struct builder *b, const struct reach *reach, struct value *first)
{
    struct keeper k = {b, reach->padding,
                       .grid = {2, {reach->padding->batch, reach->padding->length}}};
    sizes_init(&k.sizes, b->graph);
    sizes_offer(&k.sizes, first);
    struct value *is_padded = build_padded(&k);
    struct value *real = BUILD(b, OP_SUB, number(&k, 1), is_padded);
    struct value *selected = NULL;
    for (size_t i = 0; i < reach->selections.count; i++) {
        struct value *more = build_selected(&k, &reach->selections.items[i]);
        selected = selected ? BUILD(b, OP_ADD, selected, more) : more;
    }
    struct value *claims = BUILD(b, OP_ADD, real, build_blind(&k, reach->doubts, real, selected));
    claims = selected ? BUILD(b, OP_ADD, claims, selected) : claims;
    struct value *is_kept = BUILD(b, OP_GREATER, claims, number(&k, 0));
    value_refine(is_kept, DTYPE_BOOL, k.grid);
    struct value *kept = build_cast(b, is_kept, DTYPE_I64);
    struct value *places = build_transpose(b, BUILD(b, OP_NON_ZERO, is_kept), INTS(1, 0));
    struct packing packing = {build_unsqueeze(b, places, INTS(0)), build_unpacking(&k, kept),
                              build_unsqueeze(b, kept, INTS(2))};
    return (struct kept_rows){{packing, with_length_first(b, &packing)}, is_padded};
}
