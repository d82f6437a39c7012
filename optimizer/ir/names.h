/* Names for writing. Passes work on pointers and leave what they make nameless. */
#ifndef OPTIMIZER_IR_NAMES_H
#define OPTIMIZER_IR_NAMES_H

#include "optimizer/ir/graph.h"

/*
 * Names every nameless value and new node, and renames whatever would clash: an inner value that
 * hides an outer one, or a value or node that moved into a graph where its name is taken. The
 * main graph's inputs and outputs never change. A new node's name keeps its origin's scope.
 */
void model_settle_names(struct model *model);

/*
 * What a new node is called if that name is free, or NULL if its origin has no scope. Users pick
 * nodes by scope, as in /encoder/layer.0/attention/self/MultiHeadAttention.
 */
const char *node_scoped_name(struct arena *arena, const struct node *node);

#endif
