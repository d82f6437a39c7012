/* Reads a tree of arithmetic nodes as a product, a sum or a polynomial, whatever its grouping. */
#ifndef OPTIMIZER_REWRITE_TERMS_H
#define OPTIMIZER_REWRITE_TERMS_H

#include "optimizer/rewrite/rule.h"

/* The nodes that a reader passes through are added to the match. */
struct term_reader {
    struct match *match;
    bool through_casts;
    bool through_shared;    /* Also open up values that have other readers. */
    bool stopped_at_shared; /* Set when that would have made a difference. */
    bool shareable;         /* How nodes are added. */
};

struct operands {
    double scalar;
    size_t count;
    struct value *values[MAX_CHILDREN];
    double exponents[MAX_CHILDREN];
};

/* False if the match has no room, or the node is in another graph than its root. */
bool terms_add_node(struct term_reader *reader, struct node *node);

/* What a name binds: the value before any node that changes no number. No node is added. */
struct value *terms_strip(const struct term_reader *reader, struct value *value);

/* The value before any Identity and Cast that the rule looks through, or NULL. */
struct value *terms_skip(struct term_reader *reader, struct value *value);

bool terms_read_product(struct term_reader *reader, struct value *value, struct operands *out);
bool terms_read_sum(struct term_reader *reader, struct value *value, struct operands *out);
bool terms_read_polynomial(struct term_reader *reader, struct value *value, const struct value *x,
                           double *coefficients);

#endif
