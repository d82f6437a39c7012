/* Common subexpressions: equal small constants, and equal nodes on equal inputs. */
#ifndef OPTIMIZER_PASSES_REPEATS_H
#define OPTIMIZER_PASSES_REPEATS_H

#include "optimizer/match/context.h"

void merge_repeats(struct context *context, struct graph *graph);

#endif
