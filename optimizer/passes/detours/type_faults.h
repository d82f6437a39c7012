/* Valid float16 and int8 forms that ONNX Runtime gets wrong, though their float32 twins work. */
#ifndef OPTIMIZER_PASSES_DETOURS_TYPE_FAULTS_H
#define OPTIMIZER_PASSES_DETOURS_TYPE_FAULTS_H

#include "optimizer/target/context.h"

/* Spells each such form in another way. Returns whether there was one. */
bool avoid_type_faults(struct model *model, const struct options *options);

#endif
