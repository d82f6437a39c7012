/* How a dim is represented. Only the dim_*.c files include this. */
#ifndef OPTIMIZER_SHAPE_POLYNOMIAL_H
#define OPTIMIZER_SHAPE_POLYNOMIAL_H

#include "optimizer/base/table.h"
#include "optimizer/shape/dim.h"

#define MAX_DEGREE 6
#define MAX_TERMS 12
#define MAX_NESTING 8

enum atom_kind { ATOM_SYMBOL, ATOM_DIV, ATOM_MIN, ATOM_MAX, ATOM_BROADCAST };

struct binding {
    const struct graph *scope;
    struct dim value;
    struct binding *next;
};

/* What dim_resolve() made of something, good for as long as the epoch lasts. */
struct memo {
    uint64_t epoch;
    struct dim value;
};

struct atom {
    uint32_t id; /* From 1, in order of creation. */
    enum atom_kind kind;
    struct dim a, b;
    unsigned nesting;
    double lowest[FOOTING_COUNT], highest;
    struct dim namesake; /* Of an input's axis: the first with its name, or 0. */
    bool is_key_cache;
    struct binding *bindings;
    struct binding *positives; /* Subgraphs in which it is not 0. Each value is a footing. */
    struct memo memo;
};

/* The atoms' ids descend and are padded with zeros. */
struct term {
    int64_t coefficient;
    uint32_t atoms[MAX_DEGREE];
};

struct terms {
    struct dims *dims;
    uint32_t id;
    double lowest; /* Learned; see dim_require_at_least(). */
    struct memo memo;
    size_t count;
    struct term items[];
};

struct dims {
    struct arena *arena;
    struct table terms, compounds, ties, names;
    LIST(struct atom *) atoms;
    LIST(struct binding *) inner_bindings;
    const struct graph *scope;
    bool learning, trusts_names;
    unsigned resolving; /* How deep dim_resolve() is in itself. */
    uint64_t epoch, lessons;
};

/* A polynomial being worked on, leading term first. The constant is a term without atoms. */
struct polynomial {
    struct dims *dims; /* NULL while it has had no atoms. */
    bool overflowed;
    size_t count;
    struct term items[MAX_TERMS];
};

/* None of the following applies what has been learned; dim_resolve() does. */
void polynomial_init(struct polynomial *p, struct dim a);
void polynomial_add_term(struct polynomial *p, struct term term);
struct dim polynomial_finish(const struct polynomial *p);

static inline size_t term_degree(const struct term *term)
{
    size_t degree = 0;
    while (degree < MAX_DEGREE && term->atoms[degree])
        degree++;
    return degree;
}

struct dim term_as_dim(struct dims *dims, struct term term);

struct dim raw_add_scaled(struct dim a, struct dim b, int64_t scale);
struct dim raw_mul(struct dim a, struct dim b);
struct dim raw_div_exact(struct dim a, struct dim b);
void raw_bounds(struct dim a, enum footing footing, double *lowest, double *highest);

static inline bool raw_same(struct dim a, struct dim b)
{
    return a.terms == b.terms && a.constant == b.constant && dim_is_known(a);
}

static inline struct atom *atom_at(const struct dims *dims, uint32_t id)
{
    return dims->atoms.items[id - 1];
}

struct atom *atom_create(struct dims *dims, enum atom_kind kind);
struct dim atom_as_dim(struct dims *dims, const struct atom *atom);

/* The atom of a term that is a multiple of just one, else NULL. */
struct atom *term_lone_atom(const struct dims *dims, const struct term *term);

/* Records a lesson, for as long as the current scope runs. */
void binding_add(struct dims *dims, struct binding **list, struct dim value);

double dim_lowest_on(struct dim a, enum footing footing);

/* The atom that is all of `a`, else NULL. */
struct atom *dim_as_atom(struct dim a);

/* The one atom for this operation on these operands, whatever has been learned about it. */
struct dim raw_compound(enum atom_kind kind, struct dim a, struct dim b);

/*
 * a / b for two products, where each factor of b is one of a or is broadcast to one. It is a
 * product of whole numbers, such as the batch of the result over the batch of an input.
 */
struct dim dim_ratio(struct dim a, struct dim b);

/* The lengths that `a` is a broadcast of, or `a` alone. Returns how many, or 0 for too many. */
#define MAX_MEMBERS MAX_NESTING
size_t broadcast_members(struct dim a, struct dim *members);

/* A compound atom's operation on other operands. */
struct dim atom_apply(enum atom_kind kind, struct dim a, struct dim b);

int64_t integer_gcd(int64_t a, int64_t b);

#endif
