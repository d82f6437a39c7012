#include "optimizer/rewrite/reshape.h"

#define SIGN_OPSET 9

/* -1 goes to the dim at `open`, if that is one which needs it. */
static bool spell_target(const struct shape *from, const struct shape *to, int open,
                         enum footing footing, struct shape *target)
{
    bool is_open = false;
    bool others_have_elements = true;
    *target = *to;
    for (int i = 0; i < to->rank; i++) {
        bool is_symbolic = dim_resolve(to->dims[i]).terms != NULL;
        bool is_copy = i < from->rank && dim_equal(from->dims[i], to->dims[i]);
        bool has_elements = dim_is_positive(to->dims[i], footing);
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

/* The -1 goes as far forward as it can, since the batch is the likeliest dim to be 0. */
static bool choose_target(const struct sizes *sizes, const struct shape *from,
                          const struct shape *to, enum footing footing, struct shape *target)
{
    int64_t constants[MAX_RANK];
    for (int open = 0; open <= to->rank; open++)
        if (spell_target(from, to, open < to->rank ? open : -1, footing, target) &&
            (sizes ? sizes_can_build(sizes, target) : shape_constants(target, constants)))
            return true;
    return false;
}

bool reshape_target(const struct shape *from, const struct shape *to, int64_t *target)
{
    struct shape spelled;
    return choose_target(NULL, from, to, FOOTING_PROOF, &spelled) &&
           shape_constants(&spelled, target);
}

struct spelling {
    struct shape target;
    enum { ZERO_COPIES, ZERO_ALLOWED, ZERO_OPENED } zero;
};

/* The runtime's rewrites turn a lone computed dim into a -1, which fails beside an empty axis. */
static bool may_be_opened(const struct shape *target, const struct shape *to)
{
    int computed = 0;
    bool has_gap = false;
    for (int i = 0; i < to->rank; i++) {
        computed += dim_resolve(target->dims[i]).terms != NULL;
        has_gap |= !dim_is_positive(to->dims[i], FOOTING_PROOF);
    }
    return computed == 1 && has_gap;
}

/* The dims that a 0 in the target would copy. 1 stands for one that is positive, or not at hand. */
static struct shape copied_dims(const struct sizes *sizes, const struct shape *from,
                                const struct shape *to)
{
    struct shape copied = *to;
    for (int i = 0; i < to->rank; i++) {
        struct shape one = {1, {i < from->rank ? from->dims[i] : dim_of(1)}};
        bool may_be_zero = !dim_is_positive(one.dims[0], FOOTING_PROOF);
        copied.dims[i] = may_be_zero && sizes_can_build(sizes, &one) ? one.dims[0] : dim_of(1);
    }
    return copied;
}

/* Without allowzero, a 0 that would copy another length becomes -1 as the model runs. */
static struct value *build_opened(struct builder *b, struct sizes *sizes, const struct value *x,
                                  const struct shape *to)
{
    struct shape from = value_shape(x);
    struct shape copied = copied_dims(sizes, &from, to);
    struct value *target = sizes_build(b, sizes, to);
    struct value *has_elements = BUILD(b, OP_SIGN, sizes_build(b, sizes, &copied));
    struct value *is_open = BUILD(b, OP_LESS, target, has_elements);
    return BUILD(b, OP_WHERE, is_open, build_ints(b, INTS(-1)), target);
}

static bool choose_spelling(const struct sizes *sizes, const struct shape *from,
                            const struct shape *to, struct spelling *spelling)
{
    spelling->zero = ZERO_COPIES;
    bool is_spelled = choose_target(sizes, from, to, FOOTING_PROOF, &spelling->target);
    if (is_spelled && !may_be_opened(&spelling->target, to))
        return true;
    if (sizes->opset < SIGN_OPSET || !sizes_can_build(sizes, to))
        return is_spelled || (sizes->opset < ALLOW_ZERO_OPSET &&
                              choose_target(sizes, from, to, FOOTING_HABIT, &spelling->target));
    *spelling =
        (struct spelling){*to, sizes->opset < ALLOW_ZERO_OPSET ? ZERO_OPENED : ZERO_ALLOWED};
    return true;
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
    struct spelling spelling;
    int64_t axes[MAX_RANK];
    return shape_equal(from, to) || extra_units(from, to, axes) || extra_units(to, from, axes) ||
           choose_spelling(sizes, from, to, &spelling);
}

static struct value *build_spelled(struct builder *b, struct sizes *sizes, struct value *x,
                                   const struct shape *to, const struct spelling *spelling)
{
    struct value *target = spelling->zero == ZERO_OPENED ? build_opened(b, sizes, x, to)
                                                         : sizes_build(b, sizes, &spelling->target);
    struct node *node = STAGE(b, OP_RESHAPE, x, target);
    if (spelling->zero == ZERO_ALLOWED)
        stage_int(node, "allowzero", 1);
    value_refine(stage_finish(node), x->dtype, *to);
    return node->outputs[0];
}

struct value *sizes_reshape(struct builder *b, struct sizes *sizes, struct value *x,
                            const struct shape *to)
{
    struct shape from = value_shape(x);
    struct spelling spelling;
    int64_t axes[MAX_RANK];
    if (shape_equal(&from, to))
        return x;
    size_t count =
        from.rank < to->rank ? extra_units(&from, to, axes) : extra_units(to, &from, axes);
    if (count)
        return (from.rank < to->rank ? build_unsqueeze : build_squeeze)(b, x, axes, count);
    if (!choose_spelling(sizes, &from, to, &spelling))
        trap_raise(b->graph->model->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: %s cannot be reshaped", value_label(x));
    return build_spelled(b, sizes, x, to, &spelling);
}

struct value *sizes_reshape_plainly(struct builder *b, struct sizes *sizes, struct value *x,
                                    const struct shape *to)
{
    struct shape from = value_shape(x);
    int64_t constants[MAX_RANK];
    if (sizes->opset < ALLOW_ZERO_OPSET || shape_equal(&from, to) ||
        shape_constants(to, constants) || !sizes_can_build(sizes, to))
        return sizes_reshape(b, sizes, x, to);
    return build_spelled(b, sizes, x, to, &(struct spelling){*to, ZERO_ALLOWED});
}
