/* Common subexpressions: equal small constants, and equal nodes on equal inputs. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_REPEATS_H
#define OPTIMIZER_PASSES_SIMPLIFY_REPEATS_H

#include "optimizer/target/context.h"

void merge_repeats(struct context *context, struct graph *graph);

/* For a pass that runs after `cleanup`, if that is selected: in every graph, and counting nothing.
 */
void merge_new_repeats(struct context *context);

#endif
