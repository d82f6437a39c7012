/* Reads a chain of Clip, Max, Min and Relu with constant bounds as one pair of bounds. */
#ifndef OPTIMIZER_REWRITE_CLAMPS_H
#define OPTIMIZER_REWRITE_CLAMPS_H

#include "optimizer/rewrite/terms.h"

bool op_clamps(enum op op);

/* Returns what is clamped, or NULL. Bounds that cross give a constant, so they come back equal. */
struct value *clamps_read(struct term_reader *reader, struct value *value, struct bounds *bounds);

#endif
