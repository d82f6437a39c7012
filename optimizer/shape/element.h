/*
 * One element of a value, at a symbolic index. What holds for it holds for every index that the
 * symbols can stand for, which is how a mask is proved causal or a tensor of indices a plain grid.
 */
#ifndef OPTIMIZER_SHAPE_ELEMENT_H
#define OPTIMIZER_SHAPE_ELEMENT_H

#include "optimizer/shape/infer.h"

struct element {
    struct dim integer; /* Unknown unless the element is exactly this whole number. */
    double lowest, highest;
};

struct element_probe {
    int steps_left; /* Once they are used up, elements are unknown. */
    int depth;

    /*
     * A supposition: the first matrix input that is read at a known place which does not depend on
     * `query` has `supposed` there.
     */
    bool supposes;
    struct dim query;           /* A symbol. */
    struct dim column, columns; /* The column is known to be less than `columns`. */
    struct element supposed;
    const struct value *input; /* That input. */
    struct dim place[2];       /* Where it was read. */
    bool has_place;
    const struct value *first_input; /* The first matrix input that was read anywhere. */

    /* For a proof by two cases: the first bool at a known place that is undecided is `guess`. */
    bool guesses, guess;
    bool guesses_early; /* Or the first, decided or not, that is met after `skips` others. */
    int skips;
    const struct value *guessed;
    struct shape guessed_at;
};

#define PROBE_STEPS 2000

struct element element_unknown(void);
struct element element_of_real(double real);
struct element element_between(double lowest, double highest);
struct element element_union(struct element a, struct element b);

/* An index for every element of the value at once: a new symbol for each axis longer than 1. */
struct shape probe_any_index(const struct value *value);

/* The element of `operand` that is broadcast to `index` of `result`. */
struct element probe_broadcast(struct element_probe *probe, const struct value *operand,
                               const struct value *result, const struct shape *index);

/* The index into its data that a GatherND or ScatterND has at `index`, if it picks single elements.
 */
struct shape probe_coordinates(struct element_probe *probe, const struct node *node,
                               const struct shape *index);

/* An operator with TRAIT_FOLDS_BOUNDS on one or two elements, its result rounded to `dtype`. */
struct element element_apply(enum op op, enum dtype dtype, struct element a, struct element b);

/* The element of a constant. It may read a large one, once, to see whether it is triangular. */
struct element element_of_constant(const struct value *value, const struct shape *index);

#endif
