/* Other spellings for valid forms that ONNX Runtime gets wrong. */
#ifndef OPTIMIZER_PASSES_DETOURS_DETOURS_H
#define OPTIMIZER_PASSES_DETOURS_DETOURS_H

#include "optimizer/target/context.h"

/* Spells each such form in another way. Returns whether there was one. */
bool take_detours(struct model *model, const struct options *options);

#endif
