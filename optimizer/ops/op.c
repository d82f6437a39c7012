#include "optimizer/ops/op.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/dtype.h"

#define FIRST_MICROSOFT_OP OP_MS_ATTENTION

#define CONV_ATTRIBUTES "auto_pad dilations group kernel_shape pads strides"
#define POOL_ATTRIBUTES "auto_pad ceil_mode dilations kernel_shape pads strides"
#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"
#define RECURRENT_ATTRIBUTES "activation_alpha activation_beta clip direction hidden_size layout"
#define NORM_ATTRIBUTES "axis epsilon stash_type"

#define NO_HALF HALF_KIND_NONE, "-", "-"
#define EITHER_WIDTH HALF_KIND_EITHER, "-", "-"
#define HALF(inputs, outputs) HALF_KIND_PLAIN, inputs, outputs
#define HALF_MOVES(inputs, outputs) HALF_KIND_MOVES, inputs, outputs
#define HALF_CONTRACTS(inputs, outputs) HALF_KIND_CONTRACTS, inputs, outputs

/*
 * For .written. The CPU provider runs float16 through Casts of its own where it lacks a kernel.
 * float64 is left out: the fused kernels keep float32 attributes and sums, which would cost it its
 * precision.
 */
enum {
    F32 = 1 << DTYPE_F32,
    F16 = 1 << DTYPE_F16,
    BF16 = 1 << DTYPE_BF16,
    I8 = 1 << DTYPE_I8,
    COMMON = F32 | F16,
    FLOATS = F32 | F16 | BF16,
};

#define OP(name, type, required, most, outputs, attributes, family, half, ...)                     \
    {#type, required, most, outputs, attributes, {half}, FAMILY_##family, .traits = __VA_ARGS__},

const struct op_row op_rows[OP_COUNT] = {
    {"", 0, ANY_COUNT, ANY_COUNT, "*", {NO_HALF}, FAMILY_OPAQUE, .traits = TRAIT_MAY_VARY},
#include "optimizer/ops/table.h"
};

bool domain_is_default(const char *domain)
{
    return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

static int compare_type(const void *type, const void *row)
{
    return strcmp(type, ((const struct op_row *)row)->type);
}

static enum op search(const char *type, enum op first, enum op end)
{
    const struct op_row *row =
        bsearch(type, op_rows + first, end - first, sizeof *op_rows, compare_type);
    return row ? (enum op)(row - op_rows) : OP_UNKNOWN;
}

enum op op_find(const char *domain, const char *type)
{
    if (domain_is_default(domain))
        return search(type, OP_UNKNOWN + 1, FIRST_MICROSOFT_OP);
    if (!strcmp(domain, MICROSOFT_DOMAIN))
        return search(type, FIRST_MICROSOFT_OP, OP_COUNT);
    return OP_UNKNOWN;
}

const char *op_type(enum op op)
{
    return op_rows[op].type;
}

bool op_is_microsoft(enum op op)
{
    return op >= FIRST_MICROSOFT_OP;
}

bool op_is_written(enum op op)
{
    unsigned types = 0;
    for (size_t target = 0; target < TARGET_COUNT; target++)
        types |= op_rows[op].written[target];
    return types;
}

size_t op_required_inputs(enum op op, size_t listed)
{
    return op_has(op, TRAIT_VARIADIC) ? listed : op_rows[op].required_inputs;
}

bool op_takes_inputs(enum op op, size_t count)
{
    return count >= op_rows[op].required_inputs && count <= op_rows[op].most_inputs;
}

size_t op_most_outputs(enum op op)
{
    return op_rows[op].most_outputs;
}

bool op_takes_attribute(enum op op, const char *name)
{
    return *op_rows[op].attributes == '*' || words_have(op_rows[op].attributes, name);
}

bool words_have(const char *words, const char *name)
{
    const char *word = words;
    while (*word) {
        size_t length = strcspn(word, " ");
        if (length == strlen(name) && !strncmp(word, name, length))
            return true;
        word += length + (word[length] == ' ');
    }
    return false;
}
