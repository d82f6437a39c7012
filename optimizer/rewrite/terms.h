/* Reads a tree of arithmetic nodes as a product or a sum, whatever its grouping. */
#ifndef OPTIMIZER_REWRITE_TERMS_H
#define OPTIMIZER_REWRITE_TERMS_H

#include "optimizer/rewrite/rule.h"

#define MAX_TERM_DEPTH 10
#define MAX_TERM_STEPS 256 /* Sums that share their terms would take exponentially many. */

/* The nodes that a reader passes through are added to the match. */
struct term_reader {
    struct match *match;
    bool through_casts;
    bool through_shared;    /* Also open up values that have other readers. */
    bool stopped_at_shared; /* Set when that would have made a difference. */
    bool shareable;         /* How nodes are added. */
    int steps_left;         /* In the sum or polynomial at hand. */
};

/* factor * value^power, where no node need compute that. */
struct term {
    struct value *value;
    double factor, power;
    enum {
        GUISE_NONE,
        GUISE_ERF,     /* The value is an Erfc, and stands for the Erf of the same input. */
        GUISE_SIGMOID, /* The value stands for its reciprocal, which must be a sigmoid. */
    } guise;
};

static inline struct term term_of(struct value *value, double factor)
{
    return (struct term){value, factor, 1, GUISE_NONE};
}

/* A product's have a factor of 1, and a sum's a power of 1. */
struct operands {
    double scalar;
    size_t count;
    struct term terms[MAX_CHILDREN];
};

/* False if the match has no room, or the node is in another graph than its root. */
bool terms_add_node(struct term_reader *reader, struct node *node);

/* What a name binds: the value before any node that changes no number. No node is added. */
struct value *terms_strip(const struct term_reader *reader, struct value *value);

/* The value before any Identity and Cast that the rule looks through, or NULL. */
struct value *terms_skip(struct term_reader *reader, struct value *value);

/* Whether it is a scalar constant, whose rank the match then remembers. */
bool terms_take_scalar(struct term_reader *reader, const struct value *value, double *scalar);

/* If a node only multiplies one input by a constant, that input and the constant. Else NULL. */
struct value *terms_scaled_input(struct term_reader *reader, const struct node *node,
                                 double *scale);

/* The value that equals factor * value, if one node lies between the two. Else NULL. */
struct value *terms_unscale(struct term_reader *reader, struct value *value, double factor);

/* The factor with which an Add, Sub, Sum or Mean takes an input. 0 for another operator. */
double terms_weight(const struct node *node, size_t input);

/* Whether it is one of those, with few enough inputs to be read. */
bool terms_is_sum(const struct node *node);

bool terms_read_product(struct term_reader *reader, struct term term, struct operands *out);
bool terms_read_sum(struct term_reader *reader, struct term term, struct operands *out);

#endif
