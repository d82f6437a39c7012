/* Computes symbolic dims at run time, from the shapes of values that are at hand. */
#ifndef OPTIMIZER_REWRITE_SIZES_H
#define OPTIMIZER_REWRITE_SIZES_H

#include "optimizer/rewrite/builder.h"

/* It lives in the scratch arena. The first value offered for a dim stays its source. */
struct sizes {
    struct table sources;  /* A dim, to the value and axis that have it. */
    struct table integers; /* Symbolic elements, to the value that holds them. */
    int64_t opset;
    bool computes; /* A dim that no value has may be computed from those that some have. */
};

struct size_source {
    struct value *value; /* NULL if it is computed from two other dims. */
    int axis;
    struct dim_step step;
};

/* Starts with the inputs of the model and of `graph`. */
void sizes_init(struct sizes *sizes, const struct graph *graph);

/* The value must come before every node that will be built from it. */
void sizes_offer(struct sizes *sizes, struct value *value);

/* Offers `with` in the place of a value that holds the same integers. */
void sizes_exchange(struct sizes *sizes, const struct value *offered, struct value *with);

/* Makes a + b buildable without a value that has that dim. False unless a and b are buildable. */
bool sizes_offer_sum(struct sizes *sizes, struct dim a, struct dim b);

/* NULL if no live value has been offered with that dim, or with those very elements. */
const struct size_source *sizes_source(const struct sizes *sizes, struct dim dim);
struct value *sizes_same_as(const struct sizes *sizes, const struct value *value);

/* Whether the source has all the dims, one after another. */
bool sizes_are_one_run(const struct size_source *source, const struct shape *shape);

bool sizes_can_build(const struct sizes *sizes, const struct shape *shape);

/* The dims as a 1-D int64 value, or one dim as a scalar. They must be buildable. */
struct value *sizes_build(struct builder *b, struct sizes *sizes, const struct shape *shape);
struct value *sizes_build_scalar(struct builder *b, struct sizes *sizes, struct dim dim);

/*
 * Broadcasting `shape` against `full` may or may not repeat an axis whose length is neither 1 nor
 * the same. This gives such axes their full length, and returns Expand's input for doing so, or a
 * shape of rank 0 if there are none.
 */
struct shape settle_broadcast(struct shape *shape, const struct shape *full);

/* Expands by what settle_broadcast() returned. */
struct value *sizes_expand(struct builder *b, struct sizes *sizes, struct value *x,
                           const struct shape *expansion);

/* Expands to a shape of x's rank, in which 1 leaves an axis as it is. */
struct value *expand_to(struct builder *b, struct sizes *sizes, struct value *x,
                        struct shape shape);

#endif
