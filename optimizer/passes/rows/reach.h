/*
 * Finds the values whose rows at padded tokens reach no output, and so may hold anything finite.
 *
 * It starts at each product of a weight with [batch, length, width], or with the length
 * first. A value that follows from one
 * gets a *view of tokens*: a view into [batch, length] that repeats along every other axis, and so
 * tells each element's token through any change of layout.
 */
#ifndef OPTIMIZER_PASSES_ROWS_REACH_H
#define OPTIMIZER_PASSES_ROWS_REACH_H

#include "optimizer/passes/rows/padding.h"
#include "optimizer/passes/rows/selection.h"

struct rows {
    struct view *view; /* NULL if it does not follow from such a product row by row. */
    uint32_t root;     /* With a view: the id of what went into the first product. */
    bool is_late;      /* It follows from one in any way. */
    bool is_masked;    /* Of a root: an attention among its tokens hides the padded ones. */

    enum order order;  /* Of the first two axes, or of the two that a matrix's rows join. */
    int token_axes[2]; /* Where the view has the whole batch and length, each alone. Else -1. */

    bool is_free;             /* Its padded rows may hold anything finite. */
    const struct use *reader; /* If not: what reads them in the end. */
    bool is_from_hidden;      /* It is an ms.Attention's result, and that hides padded keys. */

    /* The padded rows come out of the model in a cache; zeros in them could turn into NaN. */
    bool reaches_cache, fears_zeros;
};

/* Which sequences must keep all their rows, as a query in them may see no key. */
enum doubt {
    DOUBT_SELECTED = 1, /* Those with a selected token that is padded. */
    DOUBT_FIRST = 2,    /* Those whose first token is padded. */
};

struct reach {
    struct context *context;
    const struct padding *padding;
    bool ignores_padded_outputs;
    struct rows *values; /* By id, in the scratch arena. */
    uint32_t value_count;
    LIST(struct selection) selections; /* Of free values. The rows that they pick must stay. */
    unsigned doubts;
    bool has_hidden_keys;
};

/* Within the padding's supposition. */
void reach_find(struct reach *reach);

/* Nothing is known of a value that was made later. */
const struct rows *reach_of(const struct reach *reach, const struct value *value);

/* Whether the node's result is the same whatever the padded rows of this input hold. */
bool use_ignores_padding(const struct reach *reach, const struct node *node, size_t slot);

/*
 * Whether the attention gives no weight to padded keys, which are laid out as `keys` says.
 * `queries` may be NULL. It adds to `doubts` what that rests on.
 */
bool attention_hides_padding(const struct padding *padding, const struct node *node,
                             const struct view *queries, const struct view *keys, unsigned *doubts);

#endif
