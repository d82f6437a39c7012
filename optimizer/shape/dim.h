/*
 * Integers that may depend on the model's inputs: polynomials over symbols, and over floor
 * divisions, minima and maxima of such polynomials.
 *
 * Every predicate here means "proved for all inputs on which the model runs", so false means only
 * "not proved". A result too complex to represent is unknown, and equals nothing, not even itself.
 */
#ifndef OPTIMIZER_SHAPE_DIM_H
#define OPTIMIZER_SHAPE_DIM_H

#include <stdbool.h>
#include <stdint.h>

#include "optimizer/base/arena.h"

/* No single axis is longer. Exporters rely on that when they slice up to INT32_MAX. */
#define LARGEST_DIM INT32_MAX

struct graph;
struct terms;

/* The symbols of one model, and what has been learned about them. */
struct dims;

struct dim {
    int64_t constant;
    const struct terms *terms; /* The part that varies, or NULL. Equal terms have one address. */
};

struct dims *dims_create(struct arena *arena);

/*
 * Sets the graph that later calls are about. What is learned in a subgraph holds only while it
 * runs. Nothing is learned unless `learning`: the node at hand must be one that is sure to run.
 */
void dims_enter(struct dims *dims, const struct graph *scope, bool learning);

/* Drops what was learned in `scope` and the graphs inside it. */
void dims_forget(struct dims *dims, const struct graph *scope);

/* Grows whenever something is learned. */
uint64_t dims_lessons(const struct dims *dims);

struct dim dim_of(int64_t constant);
struct dim dim_unknown(void);
struct dim dim_symbol(struct dims *dims, double lowest, double highest);

/* The same integer in terms of what is known now. Its two fields then identify it. */
struct dim dim_resolve(struct dim a);

struct dim dim_add(struct dim a, struct dim b);
struct dim dim_sub(struct dim a, struct dim b);
struct dim dim_mul(struct dim a, struct dim b);
struct dim dim_min(struct dim a, struct dim b);
struct dim dim_max(struct dim a, struct dim b);

/* Unknown unless b divides a as a polynomial. */
struct dim dim_div_exact(struct dim a, struct dim b);

/* For a positive b. */
struct dim dim_div_floor(struct dim a, struct dim b);
struct dim dim_div_ceil(struct dim a, struct dim b);

/* The length of an axis on which lengths a and b are broadcast against each other. */
struct dim dim_broadcast(struct dim a, struct dim b);

bool dim_is_known(struct dim a);
bool dim_constant(struct dim a, int64_t *constant);
bool dim_is(struct dim a, int64_t constant);
bool dim_equal(struct dim a, struct dim b);
bool dim_at_most(struct dim a, struct dim b);
bool dim_at_least(struct dim a, int64_t constant);

/* Whether `a` is the larger of two dims, as where lengths that may be 1 were broadcast. */
bool dim_as_maximum(struct dim a, struct dim *operands);

/* Bounds, which may be infinite. */
double dim_lowest(struct dim a);
double dim_highest(struct dim a);

/* The node at hand fails unless this holds, so from now on it does. Returns the better of the two.
 */
struct dim dim_require_equal(struct dim a, struct dim b);
void dim_require_at_least(struct dim a, int64_t constant);

#endif
