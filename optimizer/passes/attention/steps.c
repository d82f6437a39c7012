/* Applies the masking steps to zeros, which gives the bias at its smallest. */
#include <math.h>

#include "optimizer/passes/attention/plan.h"

/* The way from a step's operand to four axes. The first and the last two may have any length. */
struct term {
    struct shape expansion;
    struct relayout relayout;
};

/*
 * An axis that the two frames share can keep the operand's length, and be broadcast later. Of
 * several operands, each is expanded instead, while it is still small.
 */
static void narrow(const struct shape *operand, bool is_alone, struct shape *frame,
                   struct shape *scores)
{
    const int axes[][2] = {{frame->rank - 1, 3}, {frame->rank - 2, 2}, {0, 0}};
    for (int i = 0; i < 3 && i < frame->rank; i++) {
        struct dim own = operand->dims[axes[i][0]];
        if (dim_equal(frame->dims[axes[i][0]], scores->dims[axes[i][1]]) &&
            (is_alone || dim_is(own, 1)))
            frame->dims[axes[i][0]] = scores->dims[axes[i][1]] = own;
    }
}

static struct shape frame_of(const struct attention *a, const struct plan *plan,
                             const struct mask_step *step, struct shape *scores)
{
    struct shape frame = frame_shape(&step->frame);
    struct shape operand = value_shape(step->operand);
    struct shape unwidened = frame_shape(&a->scores);
    frame = shape_equal(&frame, &unwidened) ? a->score_frame : frame;
    *scores = plan_shape(plan, a->queries, a->keys);
    if (operand.rank >= 0 && operand.rank <= frame.rank) {
        operand = frame_turn(&step->frame, operand);
        narrow(&operand, a->step_count == 1 && !a->sink.operand, &frame, scores);
    }
    return frame;
}

static bool plan_term(const struct site *site, const struct plan *plan,
                      const struct mask_step *step, struct term *term)
{
    struct shape scores;
    struct shape frame = frame_unturn(&step->frame, frame_of(&site->a, plan, step, &scores));
    struct shape shape = value_shape(step->operand);
    if (shape.rank < 0 || shape.rank > frame.rank)
        return false;
    term->expansion = settle_broadcast(&shape, &frame);
    struct view view = view_of(&shape);
    if (!sizes_can_build(&site->sizes, &term->expansion) || !view_broadcast(&view, &frame))
        return false;
    view_permute(&view, step->frame.order, frame.rank);
    if (!view_reshape(&view, &scores))
        return false;
    for (int axis = 0; axis < 4; axis++)
        view_drop_repeats(&view, axis);
    return relayout_plan(&shape, &view, &site->sizes, &term->relayout);
}

bool steps_can_build(const struct site *site, const struct plan *plan, struct shape *shape)
{
    const struct attention *a = &site->a;
    *shape = shape_of_rank(0);
    for (size_t i = 0; i < a->step_count + plan_adds_key(site, plan); i++) {
        const struct mask_step *step = i < a->step_count ? &a->steps[i] : &a->sink;
        struct term term;
        if (!step->operand)
            continue;
        if (!plan_term(site, plan, step, &term))
            return false;
        *shape = shape_broadcast(*shape, term.relayout.result);
    }
    return shape->rank == 4;
}

enum dtype steps_type(const struct attention *a)
{
    enum dtype dtype = a->dtype;
    for (size_t i = 0; i < a->step_count; i++)
        dtype = dtype_holds(a->steps[i].dtype, dtype) ? a->steps[i].dtype : dtype;
    return dtype;
}

bool steps_only_fill(const struct attention *a)
{
    for (size_t i = 0; i < a->step_count; i++)
        if (a->steps[i].kind != STEP_FILL || a->steps[i].number != a->steps[0].number)
            return false;
    return a->step_count > 0;
}

/* A number that stands alone hides as well if it is lower. */
static double number_of(const struct attention *a, const struct mask_step *step)
{
    bool may_lower = steps_only_fill(a) && a->dtype != DTYPE_F16;
    return may_lower && isfinite(step->number) ? ABSORBING_SCORE : step->number;
}

bool step_is_mild(const struct attention *a, const struct mask_step *step)
{
    return step->kind != STEP_ADD && number_of(a, step) > MILDEST_ABSORBING;
}

bool steps_have_mild_fill(const struct attention *a)
{
    for (size_t i = 0; i < a->step_count; i++)
        if (step_is_mild(a, &a->steps[i]))
            return true;
    return false;
}

static struct value *build_term(struct builder *b, struct site *site, const struct plan *plan,
                                const struct mask_step *step)
{
    struct term term = {0};
    plan_term(site, plan, step, &term);
    struct value *value = sizes_expand(b, &site->sizes, step->operand, &term.expansion);
    return relayout_build(b, &site->sizes, value, &term.relayout);
}

static struct value *apply(struct builder *b, const struct mask_step *step, double number,
                           struct value *bias, struct value *term, enum dtype dtype)
{
    if (step->kind == STEP_ADD) {
        term = build_cast(b, term, dtype);
        if (number != 1)
            term = BUILD(b, OP_MUL, term, build_scalar(b, dtype, number));
        return bias ? BUILD(b, OP_ADD, bias, term) : term;
    }
    if (step->kind == STEP_FLOOR)
        return bias ? BUILD(b, OP_MAX, bias, build_scalar(b, dtype, number)) : NULL;
    struct value *fill = build_scalar(b, dtype, number);
    term = build_cast(b, term, DTYPE_BOOL);
    bias = bias ? bias : build_scalar(b, dtype, 0);
    return step->fills_on ? BUILD(b, OP_WHERE, term, fill, bias)
                          : BUILD(b, OP_WHERE, term, bias, fill);
}

struct value *steps_build(struct builder *b, struct site *site, const struct plan *plan, bool fills)
{
    const struct attention *a = &site->a;
    struct value *bias = NULL;
    for (const struct mask_step *step = a->steps; step < a->steps + a->step_count; step++) {
        double number = !fills && step_is_mild(a, step) ? -INFINITY : number_of(a, step);
        struct value *term = step->operand ? build_term(b, site, plan, step) : NULL;
        bias = apply(b, step, number, bias, term, steps_type(a));
    }
    return bias;
}

bool sink_is_by_head(const struct site *site, const struct plan *plan)
{
    struct term term;
    struct shape by_head = {4, {dim_of(1), dim_of(plan->heads), dim_of(1), dim_of(1)}};
    return plan_term(site, plan, &site->a.sink, &term) &&
           shape_equal(&term.relayout.result, &by_head);
}

struct value *sink_build(struct builder *b, struct site *site, const struct plan *plan)
{
    const struct mask_step *sink = &site->a.sink;
    return apply(b, sink, sink->number, NULL, build_term(b, site, plan, sink), site->a.dtype);
}

size_t steps_make_key(const struct attention *a, const struct plan *plan, struct step_key *keys)
{
    for (size_t i = 0; i < a->step_count; i++) {
        const struct mask_step *step = &a->steps[i];
        struct shape scores;
        struct shape frame = step->operand ? frame_of(a, plan, step, &scores) : shape_of_rank(0);
        keys[i].kind = (int)step->kind | step->fills_on << 2 | step->lowest_hides << 3 |
                       frame.rank << 4 | (int)step->dtype << 9;
        keys[i].operand = step->operand ? step->operand->id : 0;
        keys[i].number = step->number;
        for (int axis = 0; axis < frame.rank; axis++) {
            keys[i].frame[axis] = dim_resolve(frame.dims[axis]);
            keys[i].order = keys[i].order * MAX_RANK + (uint64_t)step->frame.order[axis];
        }
    }
    return a->step_count * sizeof *keys;
}
