/* Makes a fused attention anew as MultiHeadAttention, so that its operands can be had apart. */
#ifndef OPTIMIZER_PASSES_ROWS_REBUILD_H
#define OPTIMIZER_PASSES_ROWS_REBUILD_H

#include "optimizer/passes/rows/selection.h"

/* Whether it is an ms.Attention whose three projections can be products of their own. */
bool attention_has_projections(const struct context *context, const struct node *node);

/* The same, and its mask is proved to have a column for each key. */
bool attention_can_split(const struct context *context, const struct node *node);

/* Operand 0, 1 or 2 of such a node, less its bias, for any rows of its input. */
struct value *build_projection(struct builder *b, const struct node *node, struct value *rows,
                               int operand);

/* The node's result, given its three projections in its own layout. */
struct value *build_split_attention(struct builder *b, const struct node *node,
                                    struct value *const *operands);

/* Whether the selection reads an attention that can do without its other queries. */
bool attention_can_select(const struct context *context, const struct selection *selection);

/* What selection_apply() would give on the attention's result. */
struct value *build_selected_attention(struct builder *b, const struct selection *selection);

#endif
