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

/* What a lower bound rests on. Each takes more for granted than the one before. */
enum footing {
    FOOTING_PROOF,
    FOOTING_OLDER_RUNTIME, /* Before 1.29, no Reshape takes a -1 beside a 0. */
    FOOTING_HABIT,         /* No input but a cache is empty. It must decide no value or branch. */
    FOOTING_COUNT
};

struct dims *dims_create(struct arena *arena);

/*
 * Sets the graph that later calls are about. What is learned in a subgraph holds only while it
 * runs. Nothing is learned unless `learning`: the node at hand must be one that is sure to run.
 */
void dims_enter(struct dims *dims, const struct graph *scope, bool learning);

/*
 * Takes a and b for equal until dims_enter() is called with the scope that this returns, or with
 * one that encloses it.
 */
const struct graph *dims_suppose(struct dims *dims, struct dim a, struct dim b);

/* Enters a new scope inside the present one, for dims_suppose_symbol(), and returns it. */
const struct graph *dims_open_supposition(struct dims *dims);

/* Within that scope, the symbol stands for `value`. Any other dim is left as it is. */
void dims_suppose_symbol(struct dim symbol, struct dim value);
bool dim_is_symbol(struct dim a);

/* Drops what was learned in `scope` and the graphs inside it. */
void dims_forget(struct dims *dims, const struct graph *scope);

/* Grows whenever something is learned. */
uint64_t dims_lessons(const struct dims *dims);

extern const struct terms unknown_terms;

static inline struct dim dim_of(int64_t constant)
{
    return (struct dim){constant, NULL};
}

static inline struct dim dim_unknown(void)
{
    return (struct dim){0, &unknown_terms};
}

static inline bool dim_is_known(struct dim a)
{
    return a.terms != &unknown_terms;
}

struct dim dim_symbol(struct dims *dims, double lowest, double highest);

enum axis_role {
    AXIS_PLAIN,
    AXIS_CACHE,     /* The model appends to it, so it is often empty. */
    AXIS_KEY_CACHE, /* And multiplies the whole with something, as attention does. */
};

/* The length of an input's axis. */
struct dim dim_of_axis(struct dims *dims, const char *name, enum axis_role role);

/* Whether one of its terms is such an axis. */
bool dim_has_key_cache(struct dim a);

/* Whether it would be a constant if axes of one name were equal. */
bool dim_is_named_constant(struct dim a);

/* dim_resolve() for a dim that varies. */
struct dim dim_resolve_terms(struct dim a);

/* The same integer in terms of what is known now. Its two fields then identify it. */
static inline struct dim dim_resolve(struct dim a)
{
    return a.terms && dim_is_known(a) ? dim_resolve_terms(a) : a;
}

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

/* Whether `a` is 1 or `full`. */
bool dim_broadcasts_to(struct dim a, struct dim full);

/*
 * Whether the two are equal, or have met where they would be equal but for a length of 1 or an
 * empty tensor. That is enough to share a name, and proves nothing.
 */
bool dim_tied(struct dim a, struct dim b);
void dim_tie(struct dim a, struct dim b);

/* Whether they are equal if axes of one name are. Then a rewrite for the equal case is worth it. */
bool dim_named_alike(struct dim a, struct dim b);

/*
 * From now on a few lengths are taken for equal that differ only by accident, or in an empty
 * tensor. Exported attention cannot be analysed without that, and nothing else is worth it.
 */
void dims_trust_names(struct dims *dims);

/* dim_named_alike() once names are trusted, and dim_equal() before. */
bool dim_taken_for_equal(struct dim a, struct dim b);

/* By habit once names are trusted, and by proof before. */
bool dim_taken_for_positive(struct dim a);

bool dim_constant(struct dim a, int64_t *constant);
bool dim_is(struct dim a, int64_t constant);
bool dim_equal(struct dim a, struct dim b);
bool dim_at_most(struct dim a, struct dim b);
bool dim_at_least(struct dim a, int64_t constant);

bool dim_is_positive(struct dim a, enum footing footing);

/* Whether `a` may change with the symbol. An unknown dim may. */
bool dim_may_depend_on(struct dim a, struct dim symbol);

/* The last step in computing a dim. */
struct dim_step {
    enum { DIM_NONE, DIM_ADD, DIM_MUL, DIM_MIN, DIM_MAX, DIM_BROADCAST } kind;
    struct dim operands[2];
};

/* DIM_NONE for a constant, a symbol and a quotient. */
struct dim_step dim_last_step(struct dim a);

/* Bounds, which may be infinite. */
double dim_lowest(struct dim a);
double dim_highest(struct dim a);

/* The node at hand fails unless this holds, so from now on it does. Returns the better of the two.
 */
struct dim dim_require_equal(struct dim a, struct dim b);
void dim_require_at_least(struct dim a, int64_t constant);
void dim_require_positive(struct dim a, enum footing footing);

#endif
