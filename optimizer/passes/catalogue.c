#include "optimizer/passes/catalogue.h"

enum {
    CPU = TARGET_BIT(TARGET_CPU),
    CUDA = TARGET_BIT(TARGET_CUDA),
    ROCM = TARGET_BIT(TARGET_ROCM),
    RUNTIME = CPU | CUDA | ROCM,
    ALL = RUNTIME | TARGET_BIT(TARGET_ONNX),
};

/* Name, summary, lossy, usable on, default on. */
static const struct pass passes[] = {
    {{"cleanup", "Removes dead nodes and initializers, Identity, idle Casts and repeated work.",
      false, ALL, ALL},
     STAGE_SIMPLIFY,
     .run = run_cleanup},
    {{"layer_norm", "A spelled-out layer normalization becomes LayerNormalization.", false, ALL,
      ALL},
     STAGE_ACTIVATIONS,
     .rules = layer_norm_rules},
    {{"rms_norm", "A spelled-out root-mean-square normalization becomes one node.", false, ALL,
      ALL},
     STAGE_ACTIVATIONS,
     .rules = rms_norm_rules},
    {{"gelu", "x/2 * (1 + erf(x/sqrt 2)) becomes Gelu.", false, ALL, ALL},
     STAGE_ACTIVATIONS,
     .rules = gelu_rules},
    {{"fast_gelu", "The tanh form of GELU becomes FastGelu.", false, ALL, ALL},
     STAGE_ACTIVATIONS,
     .rules = fast_gelu_rules},
    {{"quick_gelu", "x * sigmoid(alpha * x), SiLU included, becomes QuickGelu.", false, RUNTIME,
      RUNTIME},
     STAGE_ACTIVATIONS,
     .rules = quick_gelu_rules},
    {{"bias_gelu", "Takes the Add of a bias into the GELU after it.", false, RUNTIME, RUNTIME},
     STAGE_BIASES,
     .rules = bias_gelu_rules},
};

_Static_assert(COUNT_OF(passes) <= PASS_MAX, "a set of passes is one word");

const struct pass *catalogue_at(size_t index)
{
    return &passes[index];
}

size_t pass_count(void)
{
    return COUNT_OF(passes);
}

const struct pass_info *pass_at(size_t index)
{
    return &passes[index].info;
}

uint64_t pass_defaults(enum target target)
{
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (passes[i].info.default_on & TARGET_BIT(target))
            set |= PASS_BIT(i);
    return set;
}
