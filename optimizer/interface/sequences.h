/* Which outputs of rank 3 are [batch, sequence, width]. */
#ifndef OPTIMIZER_INTERFACE_SEQUENCES_H
#define OPTIMIZER_INTERFACE_SEQUENCES_H

#include "optimizer/ir/graph.h"

/* Why axis 1 of this output of the inferred model holds no tokens to choose from; NULL if it does.
 */
const char *why_no_sequence(const struct declaration *declared, const struct value *output);

#endif
