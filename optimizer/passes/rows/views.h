/* The first half of reach.h: from the inputs on, which token each element belongs to. */
#ifndef OPTIMIZER_PASSES_ROWS_VIEWS_H
#define OPTIMIZER_PASSES_ROWS_VIEWS_H

#include "optimizer/passes/rows/reach.h"

/* Fills the views of the node's outputs, and what follows from them. */
void find_views(struct reach *reach, struct node *node);

/* From a view of an input to one of an output. False if the node mixes rows, or may. */
bool follow_tokens(struct view *view, const struct node *node, size_t slot,
                   const struct value *output);

/* Whether it is an attention of which all inputs and outputs are accounted for. */
bool is_plain_attention(const struct node *node);

/* Whether an input from `first` on follows from a product, or may. */
bool reads_late_value(const struct reach *reach, const struct node *node, size_t first);

#endif
