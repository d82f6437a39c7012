/* Common subexpressions: equal small constants, and equal nodes on equal inputs. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_REPEATS_H
#define OPTIMIZER_PASSES_SIMPLIFY_REPEATS_H

#include "optimizer/target/context.h"

void merge_repeats(struct context *context, struct graph *graph);

#endif
