/* Makes the nodes whose padded rows nobody reads work on [1, kept rows, width]. */
#ifndef OPTIMIZER_PASSES_ROWS_PACK_H
#define OPTIMIZER_PASSES_ROWS_PACK_H

#include "optimizer/passes/rows/reach.h"

/* Outside the padding's supposition. Returns how many products and attentions it has changed. */
size_t rows_pack(const struct reach *reach);

#endif
