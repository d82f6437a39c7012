/* Every pass, in the order in which they run. */
#ifndef OPTIMIZER_PASSES_CATALOGUE_H
#define OPTIMIZER_PASSES_CATALOGUE_H

#include "optimizer/match/rule.h"

/* The passes of one stage repeat until they are all done, before the next stage starts. */
enum stage {
    STAGE_SIMPLIFY,
    STAGE_ACTIVATIONS,
    STAGE_ATTENTION,
    STAGE_QUANTIZED,
    STAGE_BIASES,
    STAGE_LAYOUT,
    STAGE_LOSSY,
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

void run_cleanup(struct context *context);
extern const struct rule layer_norm_rules[];
extern const struct rule rms_norm_rules[];
extern const struct rule gelu_rules[];
extern const struct rule fast_gelu_rules[];
extern const struct rule quick_gelu_rules[];
extern const struct rule bias_gelu_rules[];

#endif
