/* A node that picks a few whole rows out of a value of rank 3, such as one token of each sequence.
 */
#ifndef OPTIMIZER_PASSES_ROWS_SELECTION_H
#define OPTIMIZER_PASSES_ROWS_SELECTION_H

#include "optimizer/rewrite/builder.h"

#define ROW_AXES 3U

struct selection {
    struct node *node;
    struct node *entry; /* What reads the source: the node, or a Reshape that joins the row axes. */
    struct value *source;
    unsigned axes;    /* Bits. With one axis, the same places are picked all along the other. */
    int64_t places;   /* With one axis, how many at most. */
    struct dim first; /* And the first of them, which counts from the end if it is negative. */
};

/* Whether the node is a selection's entry. */
bool selection_read(struct node *entry, struct selection *selection);

/* The same rows of any value that has the source's row axes, with rank 3. */
struct value *selection_apply(struct builder *b, const struct selection *selection,
                              struct value *value);

/* The same places along another axis of a value of any rank. Only for a selection with one axis. */
struct value *selection_apply_along(struct builder *b, const struct selection *selection,
                                    struct value *value, int axis);

/* From what selection_apply() gives to the shape of the node's result. */
struct value *selection_finish(struct builder *b, const struct selection *selection,
                               struct value *picked);

#endif
