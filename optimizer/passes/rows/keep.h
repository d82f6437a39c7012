/* The nodes that decide, as the model runs, which rows are kept. */
#ifndef OPTIMIZER_PASSES_ROWS_KEEP_H
#define OPTIMIZER_PASSES_ROWS_KEEP_H

#include "optimizer/passes/rows/reach.h"

/* How values of one order are packed. */
struct packing {
    struct value *there, *back; /* For GatherND, to [1, kept, width] and from it. */
    struct value *is_kept;      /* 0 or 1, with a last axis of 1. */
};

struct kept_rows {
    struct packing by_order[ORDER_NONE];
    struct value *is_padded; /* 0 or 1, as [batch, length]. */
};

/* `first` has the padding's dims, and is made before any row is dropped. */
struct kept_rows keep_build(struct builder *b, const struct reach *reach, struct value *first);

/* The last columns of a matrix, cut or filled with zeros to `dims`, which `grid` holds. */
struct value *build_fitted(struct builder *b, struct value *x, struct value *grid,
                           struct shape dims);

#endif
