/* Every pass, in the order in which they run. */
#ifndef OPTIMIZER_PASSES_CATALOGUE_H
#define OPTIMIZER_PASSES_CATALOGUE_H

#include "optimizer/rewrite/pass.h"

const struct pass *catalogue_at(size_t index);

#endif
