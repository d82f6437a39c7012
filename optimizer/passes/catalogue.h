/* Every pass, in the order in which they run. */
#ifndef OPTIMIZER_PASSES_CATALOGUE_H
#define OPTIMIZER_PASSES_CATALOGUE_H

#include "optimizer/match/rule.h"

/* The passes of one stage repeat until they are all done, before the next stage starts. */
enum stage {
    STAGE_OPENING, /* Once, before shapes are inferred. */
    STAGE_SIMPLIFY,
    STAGE_ACTIVATIONS,
    STAGE_ATTENTION,
    STAGE_QUANTIZED,
    STAGE_BIASES,
    STAGE_LINEAR, /* Before a Conv changes its layout. */
    STAGE_LAYOUT,
    STAGE_LOSSY,
    STAGE_PRECISION, /* Once, when all else has settled. */
    STAGE_COUNT
};

/* A pass is a list of rules, or a function where patterns do not serve. */
struct pass {
    struct pass_info info;
    enum stage stage;
    const struct rule *rules;
    void (*run)(struct context *context);
};

const struct pass *catalogue_at(size_t index);

void run_inline_functions(struct context *context);
void run_freeze_initializers(struct context *context);
void run_qordered_attention(struct context *context);
void run_float16(struct context *context);
void run_cleanup(struct context *context);
void run_constant_fold(struct context *context);
void run_shape_fold(struct context *context);
void run_attention(struct context *context);
extern const struct rule layer_norm_rules[];
extern const struct rule rms_norm_rules[];
extern const struct rule gelu_rules[];
extern const struct rule fast_gelu_rules[];
extern const struct rule quick_gelu_rules[];
extern const struct rule rotary_embedding_rules[];
extern const struct rule qordered_matmul_rules[];
extern const struct rule embed_layer_norm_rules[];
extern const struct rule skip_layer_norm_rules[];
extern const struct rule bias_skip_layer_norm_rules[];
extern const struct rule bias_gelu_rules[];
extern const struct rule gemm_fast_gelu_rules[];
extern const struct rule transpose_rules[];
extern const struct rule insert_transpose_rules[];
extern const struct rule gelu_approximation_rules[];
extern const struct rule merge_chains_rules[];
extern const struct rule group_norm_rules[];
extern const struct rule qordered_gelu_rules[];
extern const struct rule qordered_layer_norm_rules[];
extern const struct rule skip_group_norm_rules[];
extern const struct rule bias_split_gelu_rules[];
extern const struct rule nhwc_conv_rules[];
extern const struct rule conv_fold_rules[];
extern const struct rule gemm_rules[];

#endif
