/* Whether a node keeps the rows of an input apart. A row is all that shares the leading indices. */
#ifndef OPTIMIZER_PASSES_ROWS_PASSAGE_H
#define OPTIMIZER_PASSES_ROWS_PASSAGE_H

#include "optimizer/rewrite/builder.h"

/* An attention's first inputs, and what its key mask adds unless it says otherwise. */
enum { QUERY, KEY, VALUE, OPERAND_COUNT };
#define DEFAULT_FILTER (-10000.0F)

enum passage {
    PASSAGE_NONE,
    PASSAGE_ELEMENTS, /* Each element of the result comes from the one at its place. */
    PASSAGE_ROWS,     /* Each row comes from the row at its place, wherever that is. */
    PASSAGE_PLACED,   /* The same, but the result depends on the place too. */
};

enum passage passage_of(const struct node *node, size_t slot);

static inline bool is_weight_product(const struct node *node)
{
    return op_rows[node->op].rows == ROWS_PRODUCT && passage_of(node, 0);
}

/*
 * Whether the node would compute the same rows if it were given only some of them, along the `axes`
 * (bits) on which `like` has its rows. Each input then has those very dims, or none of them.
 */
bool node_takes_any_rows(const struct node *node, const struct value *like, unsigned axes);

/* Of such a node's input. */
bool input_has_rows(const struct node *node, size_t slot, const struct value *like, unsigned axes);

/* Of a matrix that joins the first two axes of a value of rank 3: that value. Else NULL. */
struct value *joined_source(const struct value *matrix);

/*
 * The DequantizeLinear that makes the value row by row, or NULL. Rows are best picked before it, as
 * a runtime finds an integer product only right behind one.
 */
const struct node *row_dequantizer(const struct value *value);

/* The same node on other rows. */
struct value *build_dequantized(struct builder *b, const struct node *dequantizer,
                                struct value *rows);

/* Gives the node a new output of unknown shape. The old one has no producer until it gets one. */
struct value *node_renew_output(struct node *node, size_t index);

#endif
