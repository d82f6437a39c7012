#include "optimizer/passes/catalogue.h"

#include <string.h>

enum {
    CPU = TARGET_BIT(TARGET_CPU),
    CUDA = TARGET_BIT(TARGET_CUDA),
    ROCM = TARGET_BIT(TARGET_ROCM),
    GPU = CUDA | ROCM,
    RUNTIME = CPU | GPU,
    ALL = RUNTIME | TARGET_BIT(TARGET_ONNX),
};

#define MS MICROSOFT_DOMAIN "."
#define TANH_GELUS "Gelu " MS "FastGelu " MS "GemmFastGelu"
#define SKIP_NORMS MS "SkipLayerNormalization " MS "SkipSimplifiedLayerNormalization"

/*
 * Name, summary, lossy, usable on, default on, operators. Two norm fusions are off on the CPU
 * because they measure slower there; docs/performance.md has the figures.
 */
static const struct pass passes[] = {
    {{"inline_functions",
      "Replaces the call of a local function by its body, where that opens a fusion.", false, ALL,
      ALL, NULL},
     STAGE_OPENING,
     .run = run_inline_functions},
    {{"freeze_initializers", "Makes constants of the weights that the model also lists as inputs.",
      false, ALL, 0, NULL},
     STAGE_OPENING,
     .run = run_freeze_initializers},
    {{"cleanup", "Removes dead nodes and initializers, Identity, idle Casts and repeated work.",
      false, ALL, ALL, NULL},
     STAGE_SIMPLIFY,
     .run = run_cleanup},
    {{"constant_fold", "Computes what depends on constants alone, but never expands a small one.",
      false, ALL, ALL, NULL},
     STAGE_SIMPLIFY,
     .run = run_constant_fold},
    {{"shape_fold", "Shortens shape arithmetic, and removes idle layout nodes and decided Ifs.",
      false, ALL, ALL, NULL},
     STAGE_SIMPLIFY,
     .run = run_shape_fold},
    {{"merge_chains",
      "Merges a chain of Slice, Concat, Reshape, Squeeze or Unsqueeze into one node.", false, ALL,
      ALL, NULL},
     STAGE_SIMPLIFY,
     .rules = merge_chains_rules},
    {{"group_norm", "A group normalization, with the SiLU after it, becomes GroupNorm.", false,
      CUDA, CUDA, MS "GroupNorm " MS "SkipGroupNorm"},
     STAGE_ACTIVATIONS,
     .rules = group_norm_rules},
    {{"layer_norm", "A spelled-out layer normalization becomes LayerNormalization.", false, ALL,
      ALL, "LayerNormalization " MS "SkipLayerNormalization " MS "EmbedLayerNormalization"},
     STAGE_ACTIVATIONS,
     .rules = layer_norm_rules},
    {{"rms_norm", "A spelled-out root-mean-square normalization becomes one node.", false, ALL, ALL,
      "RMSNormalization SimplifiedLayerNormalization " MS "SkipSimplifiedLayerNormalization"},
     STAGE_ACTIVATIONS,
     .rules = rms_norm_rules},
    {{"gelu", "x/2 * (1 + erf(x/sqrt 2)) becomes Gelu.", false, ALL, ALL,
      MS "Gelu " MS "BiasGelu " TANH_GELUS},
     STAGE_ACTIVATIONS,
     .rules = gelu_rules},
    {{"fast_gelu", "The tanh form of GELU becomes FastGelu.", false, ALL, ALL, TANH_GELUS},
     STAGE_ACTIVATIONS,
     .rules = fast_gelu_rules},
    {{"quick_gelu", "x * sigmoid(alpha * x), SiLU included, becomes QuickGelu.", false, RUNTIME,
      RUNTIME, MS "QuickGelu"},
     STAGE_ACTIVATIONS,
     .rules = quick_gelu_rules},
    {{"rotary_embedding", "A rotation of pairs by cosines and sines becomes RotaryEmbedding.",
      false, ALL, ALL, "RotaryEmbedding " MS "RotaryEmbedding"},
     STAGE_ATTENTION,
     .rules = rotary_embedding_rules},
    {{"attention", "softmax(scale * QK' + bias) V becomes one node, however it is spelled.", false,
      ALL, ALL, "Attention " MS "Attention " MS "MultiHeadAttention " MS "GroupQueryAttention"},
     STAGE_ATTENTION,
     .run = run_attention},
    {{"qordered_attention",
      "Symmetric int8 self-attention with its projections becomes QOrderedAttention.", false, CUDA,
      0, MS "QOrderedAttention"},
     STAGE_QUANTIZED,
     .run = run_qordered_attention},
    {{"qordered_matmul",
      "A symmetric int8 MatMul with its bias and residual becomes QOrderedMatMul.", false, CUDA, 0,
      MS "QOrderedMatMul"},
     STAGE_QUANTIZED,
     .rules = qordered_matmul_rules},
    {{"qordered_gelu", "A GELU between symmetric int8 tensors becomes QOrderedGelu.", false, CUDA,
      0, MS "QOrderedGelu"},
     STAGE_QUANTIZED,
     .rules = qordered_gelu_rules},
    {{"qordered_layer_norm",
      "A layer norm between symmetric int8 tensors becomes QOrderedLayerNormalization.", false,
      CUDA, 0, MS "QOrderedLayerNormalization"},
     STAGE_QUANTIZED,
     .rules = qordered_layer_norm_rules},
    {{"embed_layer_norm",
      "Embedding look-ups, their sum and its layer norm become EmbedLayerNormalization.", false,
      RUNTIME, GPU, MS "EmbedLayerNormalization"},
     STAGE_BIASES,
     .rules = embed_layer_norm_rules},
    {{"skip_layer_norm", "Takes a residual Add into the layer or RMS norm after it.", false,
      RUNTIME, GPU, SKIP_NORMS},
     STAGE_BIASES,
     .rules = skip_layer_norm_rules},
    {{"bias_skip_layer_norm", "Takes the Add of a bias into the skip norm after it.", false,
      RUNTIME, RUNTIME, SKIP_NORMS},
     STAGE_BIASES,
     .rules = bias_skip_layer_norm_rules},
    {{"skip_group_norm", "Takes a residual Add, and its bias, into the GroupNorm after it.", false,
      CUDA, CUDA, MS "SkipGroupNorm"},
     STAGE_BIASES,
     .rules = skip_group_norm_rules},
    {{"bias_split_gelu", "One half of x + bias times the GELU of the other becomes BiasSplitGelu.",
      false, CUDA, CUDA, MS "BiasSplitGelu"},
     STAGE_BIASES,
     .rules = bias_split_gelu_rules},
    {{"bias_gelu", "Takes the Add of a bias into the GELU after it.", false, RUNTIME, RUNTIME,
      MS "BiasGelu " MS "FastGelu " MS "GemmFastGelu"},
     STAGE_BIASES,
     .rules = bias_gelu_rules},
    {{"gemm_fast_gelu", "A MatMul and the FastGelu after it become GemmFastGelu.", false, ROCM,
      ROCM, MS "GemmFastGelu"},
     STAGE_BIASES,
     .rules = gemm_fast_gelu_rules},
    {{"conv_fold",
      "Takes BatchNormalization, constant Mul and Add, and zero Pad into a convolution.", false,
      ALL, ALL, "Conv ConvTranspose " MS "NhwcConv"},
     STAGE_LINEAR,
     .rules = conv_fold_rules},
    {{"gemm", "A 2-D MatMul with its Add, or with a transposed weight, becomes Gemm.", false, ALL,
      ALL, "Gemm"},
     STAGE_LINEAR,
     .rules = gemm_rules},
    {{"nhwc_conv", "A 2-D Conv becomes the channels-last NhwcConv.", false, CUDA, CUDA,
      MS "NhwcConv"},
     STAGE_LAYOUT,
     .rules = nhwc_conv_rules},
    {{"transpose", "Merges or cancels Transposes, also across elementwise operators and Concat.",
      false, ALL, ALL, NULL},
     STAGE_LAYOUT,
     .rules = transpose_rules},
    {{"insert_transpose",
      "Lays out an embedding before a GroupNorm so that the runtime can cancel Transposes.", false,
      GPU, CUDA, NULL},
     STAGE_LAYOUT,
     .rules = insert_transpose_rules},
    {{"gelu_approximation", "The erf form of GELU becomes the faster tanh form.", true, ALL, 0,
      TANH_GELUS},
     STAGE_LOSSY,
     .rules = gelu_approximation_rules},
    {{"float16", "Stores weights and computes in float16, but keeps the inputs and outputs.", true,
      ALL, 0, NULL},
     STAGE_PRECISION,
     .run = run_float16},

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

size_t pass_index(const char *name)
{
    size_t index = 0;
    while (index < COUNT_OF(passes) && strcmp(passes[index].info.name, name) != 0)
        index++;
    return index;
}

uint64_t pass_defaults(enum target target)
{
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (passes[i].info.default_on & TARGET_BIT(target))
            set |= PASS_BIT(i);
    return set;
}
