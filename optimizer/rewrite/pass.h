/* How a pass describes itself. CONTRIBUTING.md shows a whole one. */
#ifndef OPTIMIZER_REWRITE_PASS_H
#define OPTIMIZER_REWRITE_PASS_H

#include "optimizer/rewrite/rule.h"

/* For usable_on and default_on. */
enum {
    ON_NONE = 0,
    ON_CPU = TARGET_BIT(TARGET_CPU),
    ON_CUDA = TARGET_BIT(TARGET_CUDA),
    ON_ROCM = TARGET_BIT(TARGET_ROCM),
    ON_GPU = ON_CUDA | ON_ROCM,
    ON_RUNTIME = ON_CPU | ON_GPU, /* Wherever ONNX Runtime's own operators exist. */
    ON_ALL = ON_RUNTIME | TARGET_BIT(TARGET_ONNX),
};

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
    STAGE_ROWS,      /* Once, when those before have settled. They then settle again. */
    STAGE_PRECISION, /* Once, when all else has settled. */
    STAGE_COUNT
};

/* A pass is a list of rules, or a function where patterns do not serve. */
struct pass {
    struct pass_info info;
    enum stage stage;
    const struct rule *rules;
    void (*run)(struct context *context);
    /* Optional, in STAGE_PRECISION: it asks about the samples, before any pass there has run. */
    void (*prepare)(struct context *context);
};

#endif
