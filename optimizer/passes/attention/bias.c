/* Builds the bias: the masking steps applied to zeros, as [batch or 1, heads or 1, queries, keys].
 */
#include <math.h>

#include "optimizer/passes/attention/plan.h"

/* The way from a step's operand to four axes, each of its full length or of length 1. */
struct term {
    struct shape expansion;
    struct relayout relayout;
};

static bool plan_term(const struct site *site, const struct plan *plan,
                      const struct mask_step *step, struct term *term)
{
    struct shape frame = value_shape(step->frame);
    struct shape shape = value_shape(step->operand);
    if (shape.rank < 0 || shape.rank > frame.rank)
        return false;
    term->expansion = settle_broadcast(&shape, &frame);
    struct shape scores = plan_shape(plan, site->a.queries, site->a.keys);
    struct view view = view_of(&shape);
    if (!sizes_can_build(&site->sizes, &term->expansion) || !view_broadcast(&view, &frame) ||
        !view_reshape(&view, &scores))
        return false;
    for (int axis = 0; axis < 4; axis++)
        view_drop_repeats(&view, axis);
    return relayout_plan(&shape, &view, &site->sizes, &term->relayout);
}

bool bias_can_build(const struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    bool is_key_mask = plan->masking == MASK_KEYS;
    struct shape lengths = {2, {is_key_mask ? plan->batch : a->queries, a->keys}};
    bool has_operand = false;
    for (size_t i = 0; i < a->step_count; i++) {
        struct term term;
        if (!a->steps[i].operand)
            continue;
        if (!plan_term(site, plan, &a->steps[i], &term) ||
            (is_key_mask && !dim_is(term.relayout.result.dims[1], 1)))
            return false;
        has_operand = true;
    }
    /* Expand came with opset 8, and Equal of floats with 11. */
    return has_operand && site->context->model->opset >= (is_key_mask ? 11 : 8) &&
           sizes_can_build(&site->sizes, &lengths);
}

static struct value *build_term(struct builder *b, struct site *site, const struct plan *plan,
                                const struct mask_step *step)
{
    struct term term = {0};
    plan_term(site, plan, step, &term);
    struct value *value = sizes_expand(b, &site->sizes, step->operand, &term.expansion);
    return relayout_build(b, &site->sizes, value, &term.relayout);
}

/* In float16 a score can push the lowest number over the edge, so half of that is used. */
static double lowest_bias(enum dtype dtype)
{
    return -dtype_largest(dtype) / (dtype == DTYPE_F16 ? 2 : 1);
}

static struct value *apply(struct builder *b, const struct mask_step *step, struct value *bias,
                           struct value *term, enum dtype dtype)
{
    if (step->kind == STEP_ADD) {
        term = build_cast(b, term, dtype);
        if (step->number != 1)
            term = BUILD(b, OP_MUL, term, build_scalar(b, dtype, step->number));
        return bias ? BUILD(b, OP_ADD, bias, term) : term;
    }
    double number = isinf(step->number) ? step->number : fmax(step->number, lowest_bias(dtype));
    if (step->kind == STEP_FLOOR)
        return bias ? BUILD(b, OP_MAX, bias, build_scalar(b, dtype, number)) : NULL;
    struct value *fill = build_scalar(b, dtype, number);
    bias = bias ? bias : build_scalar(b, dtype, 0);
    return step->fills_on ? BUILD(b, OP_WHERE, term, fill, bias)
                          : BUILD(b, OP_WHERE, term, bias, fill);
}

/* The steps run in the widest type that any of them had. */
static struct value *build_steps(struct builder *b, struct site *site, const struct plan *plan)
{
    const struct attention *a = &site->a;
    enum dtype dtype = a->dtype;
    for (size_t i = 0; i < a->step_count; i++)
        dtype = dtype_holds(a->steps[i].dtype, dtype) ? a->steps[i].dtype : dtype;
    struct value *bias = NULL;
    for (size_t i = 0; i < a->step_count; i++) {
        const struct mask_step *step = &a->steps[i];
        bias = apply(b, step, bias, step->operand ? build_term(b, site, plan, step) : NULL, dtype);
    }
    return bias;
}

static struct value *expand_to(struct builder *b, struct sizes *sizes, struct value *x,
                               struct shape shape)
{
    bool is_idle = true;
    for (int i = 0; i < shape.rank; i++) {
        if (dim_equal(shape.dims[i], value_dim(x, i)))
            shape.dims[i] = dim_of(1);
        is_idle = is_idle && dim_is(shape.dims[i], 1);
    }
    return is_idle ? x : BUILD(b, OP_EXPAND, x, sizes_build(b, sizes, &shape));
}

static struct value *finish_bias(struct builder *b, struct site *site, const struct plan *plan,
                                 struct value *bias)
{
    const struct attention *a = &site->a;
    /* A row that is all minus infinity gives NaN, which the guard turned into zeros. In float16 a
     * finite bias gets there too, once the score is added. */
    bool may_overflow = !site->mask.is_finite || a->dtype == DTYPE_F16;
    if ((a->is_guarded && may_overflow) || bias->dtype != a->dtype)
        bias = BUILD(b, OP_MAX, bias, build_scalar(b, bias->dtype, lowest_bias(a->dtype)));
    bias = build_cast(b, bias, a->dtype);
    int64_t folds = plan_folds(plan);
    bool is_by_head = !dim_is(value_dim(bias, 1), 1);
    bias = expand_to(
        b, &site->sizes, bias,
        (struct shape){4, {dim_of(1), dim_of(is_by_head ? 1 : folds), a->queries, a->keys}});
    return folds == 1
               ? bias
               : build_reshape(b, bias, INTS(0, is_by_head ? plan->heads / folds : 1, -1, 0));
}

/* The last query has no key in its future, so its row of the bias shows the key mask alone. */
static struct value *finish_key_mask(struct builder *b, struct site *site, const struct plan *plan,
                                     struct value *bias)
{
    if (!dim_is(value_dim(bias, 2), 1))
        bias = build_slice(b, bias, 2, -1, INT64_MAX);
    struct value *seen = BUILD(b, OP_EQUAL, bias, build_scalar(b, bias->dtype, 0));
    struct value *mask = build_cast(b, build_reshape(b, seen, INTS(0, -1)), DTYPE_I32);
    return expand_to(b, &site->sizes, mask, (struct shape){2, {plan->batch, site->a.keys}});
}

/* Equal for two blocks exactly when one bias serves both. It has no padding. */
struct bias_key {
    const struct graph *graph;
    int64_t numbers[6];
    struct dim dims[3];
    struct {
        int64_t kind, operand;
        double number;
        struct dim frame[MAX_RANK];
    } steps[MAX_MASK_STEPS];
};

static size_t make_key(const struct attention *a, const struct plan *plan, struct bias_key *key)
{
    *key = (struct bias_key){
        a->softmax->graph,
        {plan->masking, plan->heads, plan_folds(plan), a->dtype, a->is_guarded,
         (int64_t)a->step_count},
        .dims = {dim_resolve(plan->batch), dim_resolve(a->queries), dim_resolve(a->keys)}};
    for (size_t i = 0; i < a->step_count; i++) {
        const struct mask_step *step = &a->steps[i];
        key->steps[i].kind =
            (int)step->kind | step->fills_on << 2 | step->frame->rank << 3 | (int)step->dtype << 8;
        key->steps[i].operand = step->operand ? step->operand->id : 0;
        key->steps[i].number = step->number;
        for (int axis = 0; axis < step->frame->rank; axis++)
            key->steps[i].frame[axis] = value_dim(step->frame, axis);
    }
    return offsetof(struct bias_key, steps) + a->step_count * sizeof key->steps[0];
}

struct value *bias_build(struct builder *b, struct site *site, const struct plan *plan)
{
    struct bias_key key;
    size_t size = make_key(&site->a, plan, &key);
    struct value *value = context_recall(b->context, &key, size);
    if (value)
        return value;
    value = (plan->masking == MASK_KEYS ? finish_key_mask
                                        : finish_bias)(b, site, plan, build_steps(b, site, plan));
    context_remember(b->context, &key, size, value);
    return value;
}
