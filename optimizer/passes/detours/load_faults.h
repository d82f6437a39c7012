/*
 * ONNX Runtime rewrites a model as it loads it, and gets some valid forms wrong. A changed model
 * may meet such a fault where the original did not, if only because more of its shapes are plain.
 */
#ifndef OPTIMIZER_PASSES_DETOURS_LOAD_FAULTS_H
#define OPTIMIZER_PASSES_DETOURS_LOAD_FAULTS_H

#include "optimizer/target/context.h"

/* Spells each such form in another way. Returns whether there was one. */
bool avoid_load_faults(struct model *model, const struct options *options);

#endif
