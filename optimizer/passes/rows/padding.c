#include "optimizer/passes/rows/padding.h"

#include <float.h>

#define MAX_INPUTS 1024

static struct dims *dims_of(const struct padding *p)
{
    return p->mask->graph->model->dims;
}

static bool follows(struct dim length, struct dim axis)
{
    return dim_is_symbol(axis) ? dim_may_depend_on(length, dim_resolve(axis))
                               : dim_equal(length, axis);
}

/* FIT_COUNT for an axis that has no bearing on the tokens. */
static enum fit fit_of(const struct padding *p, const struct value *input, int axis, bool has_past)
{
    struct dim own = value_dim(input, axis);
    if (input == p->mask)
        return axis ? FIT_TOTAL : FIT_BATCH;
    if (!own.terms)
        return FIT_COUNT;
    if (follows(p->batch, own) || (input->rank == 2 && !axis && dim_named_alike(own, p->batch)))
        return FIT_BATCH;
    if (follows(p->length, own) || (input->rank == 2 && axis && dim_named_alike(own, p->length)))
        return FIT_LENGTH;
    return has_past && dim_has_key_cache(own) ? FIT_PAST : FIT_COUNT;
}

static bool mask_has_past(const struct padding *p)
{
    const struct graph *graph = p->mask->graph;
    struct dim total = value_dim(p->mask, 1);
    if (dim_named_alike(total, p->length) || (total.terms && follows(p->length, total)))
        return false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct value *input = graph->inputs.items[i].value;
        for (int axis = 0; axis < input->rank; axis++)
            if (dim_has_key_cache(value_dim(input, axis)))
                return true;
    }
    return false;
}

static void find_fittings(struct padding *p, bool has_past)
{
    const struct graph *graph = p->mask->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct value *input = graph->inputs.items[i].value;
        for (int axis = 0; axis < input->rank; axis++) {
            enum fit fit = fit_of(p, input, axis, has_past);
            if (fit != FIT_COUNT)
                *LIST_PUSH(graph->model->scratch, &p->fittings) =
                    (struct fitting){input, axis, fit};
        }
    }
}

/* Without tokens there is no row to drop, so the two are supposed positive. */
static struct dim positive_like(struct dims *dims, struct dim dim)
{
    return dim_resolve(dim).terms ? dim_symbol(dims, 1, LARGEST_DIM) : dim_resolve(dim);
}

static struct dim index_below(struct dims *dims, struct dim length)
{
    return dim_is(length, 1) ? dim_of(0) : dim_symbol(dims, 0, dim_highest(length) - 1);
}

/* The bounds of a symbol cannot say that it is below another, but a sum can. */
static void suppose_token(struct padding *p)
{
    struct dims *dims = dims_of(p);
    p->token_scope = dims_open_supposition(dims);
    p->later = dim_add(p->token, dim_symbol(dims, 0, LARGEST_DIM));
    dims_suppose_symbol(p->lengths[FIT_LENGTH],
                        dim_add(p->later, dim_symbol(dims, 1, LARGEST_DIM)));
    p->earlier_scope = dims_open_supposition(dims);
    p->earlier = dim_symbol(dims, 0, LARGEST_DIM);
    dims_suppose_symbol(p->token, dim_add(p->earlier, dim_symbol(dims, 1, LARGEST_DIM)));
    dims_enter(dims, p->scope, false);
}

static bool is_supposed(const struct padding *p, struct dim dim)
{
    for (enum fit fit = 0; fit < FIT_COUNT; fit++)
        if (dim_equal(dim, p->lengths[fit]))
            return true;
    return false;
}

bool padding_enter(struct padding *p, struct value *mask, struct dim batch, struct dim length)
{
    *p = (struct padding){.mask = mask, .batch = batch, .length = length, .outer = mask->graph};
    struct dims *dims = dims_of(p);
    struct dim *lengths = p->lengths;
    if (mask->graph->inputs.count > MAX_INPUTS || !dim_is_known(batch) || !dim_is_known(length) ||
        dim_is(batch, 0) || dim_highest(length) < 2)
        return false;
    bool has_past = mask_has_past(p);
    find_fittings(p, has_past);
    lengths[FIT_BATCH] = positive_like(dims, batch);
    lengths[FIT_LENGTH] = positive_like(dims, length);
    lengths[FIT_PAST] = has_past ? dim_symbol(dims, 0, LARGEST_DIM) : dim_of(0);
    lengths[FIT_TOTAL] = dim_add(lengths[FIT_PAST], lengths[FIT_LENGTH]);
    p->sequence = index_below(dims, lengths[FIT_BATCH]);
    p->token = index_below(dims, lengths[FIT_LENGTH]);
    p->stride = dim_symbol(dims, 1, LARGEST_DIM);
    p->scope = dims_open_supposition(dims);
    for (size_t i = 0; i < p->fittings.count; i++) {
        const struct fitting *f = &p->fittings.items[i];
        struct dim own = value_dim(f->input, f->axis);
        if (!is_supposed(p, own))
            dims_suppose_symbol(own, lengths[f->fit]);
    }
    suppose_token(p);
    return dim_equal(batch, lengths[FIT_BATCH]) && dim_equal(length, lengths[FIT_LENGTH]) &&
           dim_equal(value_dim(mask, 0), lengths[FIT_BATCH]) &&
           dim_equal(value_dim(mask, 1), lengths[FIT_TOTAL]);
}

bool padding_has_tokens(const struct padding *p, const struct value *value, enum order order)
{
    return value && value->rank >= 2 && order != ORDER_NONE &&
           dim_equal(value_dim(value, order == ORDER_LENGTH_FIRST), p->batch) &&
           dim_equal(value_dim(value, order == ORDER_BATCH_FIRST), p->length);
}

void padding_leave(const struct padding *p)
{
    dims_enter(dims_of(p), p->outer, false);
}

static struct element probe_supposing(const struct padding *p, struct element supposed,
                                      struct dim token, const struct value *operand,
                                      const struct value *frame, const struct shape *index)
{
    struct dim column = dim_add(p->lengths[FIT_PAST], token);
    struct element_probe probe = {.steps_left = PROBE_STEPS,
                                  .supposes = true,
                                  .query = p->stride,
                                  .column = column,
                                  .columns = p->lengths[FIT_TOTAL],
                                  .supposed = supposed,
                                  .input = p->mask,
                                  .place = {p->sequence, column},
                                  .has_place = true,
                                  .guesses = true};
    struct element_probe other_case = probe;
    struct element found = probe_broadcast(&probe, operand, frame, index);
    other_case.guess = true;
    return probe.guessed ? element_union(found, probe_broadcast(&other_case, operand, frame, index))
                         : found;
}

struct element padding_probe(const struct padding *p, struct token token,
                             const struct value *operand, const struct value *frame,
                             const struct shape *index)
{
    bool is_real = token.kind == TOKEN_REAL;
    dims_enter(dims_of(p), token.has_earlier ? p->earlier_scope : p->token_scope, false);
    struct element supposed = element_of_real(is_real ? 1 - p->padded : p->padded);
    struct element found = probe_supposing(p, supposed, token.place, operand, frame, index);
    for (int side = 0; is_real && !p->is_binary && side < 2; side++) {
        supposed = side ? element_between(2, DBL_MAX) : element_between(-DBL_MAX, -1);
        found =
            element_union(found, probe_supposing(p, supposed, token.place, operand, frame, index));
    }
    dims_enter(dims_of(p), p->scope, false);
    return found;
}

struct shape padding_index(const struct padding *p, const struct view *view, struct dim token)
{
    struct shape index = shape_of_rank(view->rank);
    struct shape shape = view_shape(view);
    for (int axis = 0; axis < view->rank; axis++)
        if (dim_is(shape.dims[axis], 1))
            index.dims[axis] = dim_of(0);
    if (dim_may_depend_on(view->offset, p->stride))
        return index;
    for (const struct factor *f = view->factors; f < view->factors + view->count; f++) {
        if (!dim_equal(f->size, shape.dims[f->axis]))
            continue;
        if (dim_equal(f->stride, p->stride))
            index.dims[f->axis] = p->sequence;
        else if (dim_is(f->stride, 1))
            index.dims[f->axis] = dim_sub(token, view->offset);
    }
    return index;
}
