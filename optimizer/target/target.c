#include "optimizer/target/target.h"

#include <inttypes.h>

const char *target_name(enum target target)
{
    static const char *const names[TARGET_COUNT] = {"cpu", "cuda", "rocm", "onnx"};
    return names[target];
}

const char *assumption_name(enum assumption assumption)
{
    static const char *const names[ASSUMPTION_COUNT] = {"right_padding", "batch_1",
                                                        "padding_unread"};
    return names[assumption];
}

static bool opset_suffices(const struct context *context, enum op op)
{
    return context->model->opset >= op_rows[op].since ||
           (op_has(op, TRAIT_PREDATES_STANDARD) && context->options->target != TARGET_ONNX &&
            !context->options->checked);
}

static bool fails_checker(const struct context *context, enum op op)
{
    return context->options->checked && op_has(op, TRAIT_NONSTANDARD);
}

bool target_has(const struct context *context, enum op op)
{
    return op_rows[op].written[context->options->target] && opset_suffices(context, op) &&
           !fails_checker(context, op) && !context->model->redefined[op];
}

bool target_runs(const struct context *context, enum op op, enum dtype dtype, struct reason *why)
{
    enum target target = context->options->target;
    if (!op_is_written(op))
        trap_raise(context->model->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: the row of %s has no .written", op_type(op));
    if (!opset_suffices(context, op))
        return decline(why, WHY_TARGET, "%s needs opset %" PRId64 ", and the model has %" PRId64,
                       op_type(op), op_rows[op].since, context->model->opset);
    if (fails_checker(context, op))
        return decline(why, WHY_TARGET, "the result must pass onnx.checker, which refuses %s",
                       op_type(op));
    if (!target_has(context, op))
        return decline(why, WHY_TARGET, "%s is not available on target %s", op_type(op),
                       target_name(target));
    if (!(op_rows[op].written[target] >> dtype & 1))
        return decline(why, WHY_TYPE, "target %s has no %s %s", target_name(target),
                       dtype_name(dtype), op_type(op));
    return true;
}

bool target_has_attention_kernel(const struct context *context)
{
    return context->model->opset < 25;
}

enum dtype target_type(const struct context *context, enum dtype dtype)
{
    bool halves = context->options->passes & PASS_BIT(pass_index("float16"));
    return halves && dtype == DTYPE_F32 ? DTYPE_F16 : dtype;
}
