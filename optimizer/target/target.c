#include "optimizer/target/target.h"

#include <inttypes.h>

enum {
    F32 = 1 << DTYPE_F32,
    F16 = 1 << DTYPE_F16,
    BF16 = 1 << DTYPE_BF16,
    I8 = 1 << DTYPE_I8,
    COMMON = F32 | F16,
    FLOATS = F32 | F16 | BF16,
};

struct support {
    int64_t since; /* The default domain's opset in which it became standard, or 0. */
    bool earlier;  /* ONNX Runtime has it before that too. */
    unsigned types[TARGET_COUNT]; /* cpu, cuda, rocm, onnx */
};

/*
 * The CPU provider runs float16 through Casts of its own where it lacks a kernel. float64 is left
 * out: the fused kernels keep float32 attributes and sums, which would cost it its precision.
 */
static const struct support table[OP_COUNT] = {
    [OP_GELU] = {20, false, {COMMON, FLOATS, COMMON, FLOATS}},
    [OP_LAYER_NORM] = {17, true, {COMMON, FLOATS, COMMON, FLOATS}},
    [OP_RMS_NORM] = {23, false, {COMMON, FLOATS, 0, FLOATS}},
    [OP_ROTARY] = {23, false, {COMMON, FLOATS, 0, FLOATS}},
    [OP_ATTENTION] = {23, false, {COMMON, FLOATS, 0, FLOATS}},
    [OP_SIMPLIFIED_NORM] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_GELU] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_BIAS_GELU] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_FAST_GELU] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_QUICK_GELU] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_GEMM_FAST_GELU] = {.types = {0, 0, FLOATS}},
    [OP_MS_SKIP_NORM] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_SKIP_SIMPLIFIED_NORM] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_EMBED_NORM] = {.types = {F32, COMMON, COMMON}},
    [OP_MS_ATTENTION] = {.types = {COMMON, COMMON, COMMON}},
    /* On ROCm the first throws unless tuning is on, and the second is not in every build. */
    [OP_MS_MULTI_HEAD_ATTENTION] = {.types = {COMMON, COMMON}},
    [OP_MS_GROUP_QUERY_ATTENTION] = {.types = {COMMON, F16 | BF16}},
    [OP_MS_ROTARY] = {.types = {COMMON, FLOATS, COMMON}},
    [OP_MS_GROUP_NORM] = {.types = {0, COMMON}},
    [OP_MS_SKIP_GROUP_NORM] = {.types = {0, COMMON}},
    [OP_MS_BIAS_SPLIT_GELU] = {.types = {0, COMMON}},
    [OP_MS_NHWC_CONV] = {.types = {0, COMMON}},
    [OP_MS_QORDERED_ATTENTION] = {.types = {0, I8}},
    [OP_MS_QORDERED_GELU] = {.types = {0, I8}},
    [OP_MS_QORDERED_NORM] = {.types = {0, I8}},
    [OP_MS_QORDERED_MAT_MUL] = {.types = {0, I8}},
};

const char *target_name(enum target target)
{
    static const char *const names[TARGET_COUNT] = {"cpu", "cuda", "rocm", "onnx"};
    return names[target];
}

const char *assumption_name(enum assumption assumption)
{
    static const char *const names[ASSUMPTION_COUNT] = {"right_padding", "batch_1"};
    return names[assumption];
}

static bool opset_suffices(const struct context *context, enum op op)
{
    return context->model->opset >= table[op].since ||
           (table[op].earlier && context->options->target != TARGET_ONNX &&
            !context->options->checked);
}

/* ONNX Runtime keeps it in the default domain, where the standard does not have it. */
static bool fails_checker(const struct context *context, enum op op)
{
    return context->options->checked && op == OP_SIMPLIFIED_NORM;
}

bool target_has(const struct context *context, enum op op)
{
    return table[op].types[context->options->target] && opset_suffices(context, op) &&
           !fails_checker(context, op) && !context->model->redefined[op];
}

bool target_runs(const struct context *context, enum op op, enum dtype dtype, struct reason *why)
{
    enum target target = context->options->target;
    if (!opset_suffices(context, op))
        return decline(why, WHY_TARGET, "%s needs opset %" PRId64 ", and the model has %" PRId64,
                       op_type(op), table[op].since, context->model->opset);
    if (fails_checker(context, op))
        return decline(why, WHY_TARGET, "the result must pass onnx.checker, which refuses %s",
                       op_type(op));
    if (!target_has(context, op))
        return decline(why, WHY_TARGET, "%s is not available on target %s", op_type(op),
                       target_name(target));
    if (!(table[op].types[target] >> dtype & 1))
        return decline(why, WHY_TYPE, "target %s has no %s %s", target_name(target),
                       dtype_name(dtype), op_type(op));
    return true;
}

enum dtype target_type(const struct context *context, enum dtype dtype)
{
    bool halves = context->options->passes & PASS_BIT(pass_index("float16"));
    return halves && dtype == DTYPE_F32 ? DTYPE_F16 : dtype;
}
