/*
 * What an input mask says about tokens, and what follows from that for elements of other values.
 *
 * Axes of different inputs may differ, whatever their names. So proofs suppose that the inputs fit
 * together, and keep.h checks that as the model runs, and drops no row where they do not.
 */
#ifndef OPTIMIZER_PASSES_ROWS_PADDING_H
#define OPTIMIZER_PASSES_ROWS_PADDING_H

#include "optimizer/shape/element.h"
#include "optimizer/shape/view.h"

enum fit { FIT_BATCH, FIT_LENGTH, FIT_PAST, FIT_TOTAL, FIT_COUNT };

/* An input's axis that is supposed to have one of the four lengths. */
struct fitting {
    struct value *input;
    int axis;
    enum fit fit;
};

struct padding {
    struct value *mask; /* [batch, total], of which the last `length` columns count. */
    struct dim batch, length;
    double padded;  /* What the mask holds at a padded token. */
    bool is_binary; /* Else a real token may have any other number there. */
    LIST(struct fitting) fittings;

    struct dim lengths[FIT_COUNT];
    struct dim sequence, token; /* Any. */
    struct dim later, earlier;  /* Any token from that one on, and any before it. */
    struct dim stride; /* From one sequence to the next in a view of tokens; see reach.h. */
    const struct graph *outer, *scope, *token_scope, *earlier_scope;
};

/* Enters the supposition, unless the inputs cannot fit. padding_leave() must follow either way. */
bool padding_enter(struct padding *padding, struct value *mask, struct dim batch,
                   struct dim length);
void padding_leave(const struct padding *padding);

/* Which of the two axes comes first in a value that starts with them. */
enum order { ORDER_BATCH_FIRST, ORDER_LENGTH_FIRST, ORDER_NONE };

/* Whether a value's first two dims are the batch and the length, in that order. */
bool padding_has_tokens(const struct padding *padding, const struct value *value, enum order order);

/* What is supposed of one token of the padding's sequence. */
struct token {
    enum { TOKEN_PADDED, TOKEN_REAL } kind;
    struct dim place;
    bool has_earlier; /* For the padding's `token`: it is not the first, so `earlier` exists. */
};

/* The element of `operand` that is broadcast to `index` of `frame`, given that. */
struct element padding_probe(const struct padding *padding, struct token token,
                             const struct value *operand, const struct value *frame,
                             const struct shape *index);

/* Where a view of tokens has that token of the padding's sequence. Other axes are unknown. */
struct shape padding_index(const struct padding *padding, const struct view *view,
                           struct dim token);

#endif
