#include "optimizer/passes/catalogue.h"

#include <string.h>

/*
 * X(name) stands for the name_pass that a file below this folder defines. Keep the list sorted by
 * stage: within one, passes run in this order, and reports list them so.
 */
#define PASSES(X)                                                                                  \
    X(inline_functions)                                                                            \
    X(freeze_initializers)                                                                         \
    X(standard_ops)                                                                                \
    X(cleanup)                                                                                     \
    X(constant_fold)                                                                               \
    X(shape_fold)                                                                                  \
    X(merge_chains)                                                                                \
    X(group_norm)                                                                                  \
    X(layer_norm)                                                                                  \
    X(instance_norm)                                                                               \
    X(channel_norm)                                                                                \
    X(rms_norm)                                                                                    \
    X(gelu)                                                                                        \
    X(fast_gelu)                                                                                   \
    X(quick_gelu)                                                                                  \
    X(erfc)                                                                                        \
    X(rotary_embedding)                                                                            \
    X(attention)                                                                                   \
    X(qordered_attention)                                                                          \
    X(qordered_matmul)                                                                             \
    X(qordered_gelu)                                                                               \
    X(qordered_layer_norm)                                                                         \
    X(embed_layer_norm)                                                                            \
    X(skip_layer_norm)                                                                             \
    X(bias_skip_layer_norm)                                                                        \
    X(skip_group_norm)                                                                             \
    X(bias_split_gelu)                                                                             \
    X(bias_gelu)                                                                                   \
    X(gemm_fast_gelu)                                                                              \
    X(hard_swish)                                                                                  \
    X(clip)                                                                                        \
    X(conv_fold)                                                                                   \
    X(gemm)                                                                                        \
    X(nhwc_conv)                                                                                   \
    X(transpose)                                                                                   \
    X(insert_transpose)                                                                            \
    X(gelu_approximation)                                                                          \
    X(sink_slices)                                                                                 \
    X(unpad)                                                                                       \
    X(int8)                                                                                        \
    X(int8_weights)                                                                                \
    X(int4_weights)                                                                                \
    X(int8_static)                                                                                 \
    X(float16)

#define DECLARE(name) extern const struct pass name##_pass;
PASSES(DECLARE)

#define ADDRESS(name) &name##_pass,
static const struct pass *const passes[] = {PASSES(ADDRESS)};

_Static_assert(COUNT_OF(passes) <= PASS_COUNT_MAX, "a set of passes is one word");

const struct pass *catalogue_at(size_t index)
{
    return passes[index];
}

size_t pass_count(void)
{
    return COUNT_OF(passes);
}

const struct pass_info *pass_at(size_t index)
{
    return &passes[index]->info;
}

size_t pass_index(const char *name)
{
    size_t index = 0;
    while (index < COUNT_OF(passes) && strcmp(passes[index]->info.name, name) != 0)
        index++;
    return index;
}

uint64_t pass_defaults(enum target target)
{
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (passes[i]->info.default_on & TARGET_BIT(target))
            set |= PASS_BIT(i);
    return set;
}

uint64_t quantizing_passes(enum target target)
{
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (passes[i]->info.quantizes && passes[i]->info.usable_on & TARGET_BIT(target))
            set |= PASS_BIT(i);
    return set;
}

bool passes_quantize(uint64_t set, enum target target)
{
    return set & quantizing_passes(target);
}
