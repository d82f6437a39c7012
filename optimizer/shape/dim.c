/* Arithmetic and comparison of dims. */
#include <math.h>

#include "optimizer/shape/polynomial.h"

/* A proof splits into cases at each minimum and maximum, this many times over. */
#define PROOF_DEPTH 4

struct dim dim_symbol(struct dims *dims, double lowest, double highest)
{
    struct atom *atom = atom_create(dims, ATOM_SYMBOL);
    for (int footing = 0; footing < FOOTING_COUNT; footing++)
        atom->lowest[footing] = lowest;
    atom->highest = highest;
    return atom_as_dim(dims, atom);
}

struct dim dim_of_axis(struct dims *dims, const char *name, enum axis_role role)
{
    struct dim dim = dim_symbol(dims, 0, LARGEST_DIM);
    const struct atom *first = name && *name ? table_get_text(&dims->names, name) : NULL;
    if (first)
        dim_as_atom(dim)->namesake = atom_as_dim(dims, first);
    else if (name && *name)
        table_set_text(&dims->names, name, dim_as_atom(dim));
    dim_as_atom(dim)->lowest[FOOTING_HABIT] = role == AXIS_PLAIN;
    dim_as_atom(dim)->is_key_cache = role == AXIS_KEY_CACHE;
    return dim;
}

struct dim dim_add(struct dim a, struct dim b)
{
    return raw_add_scaled(dim_resolve(a), dim_resolve(b), 1);
}

struct dim dim_sub(struct dim a, struct dim b)
{
    return raw_add_scaled(dim_resolve(a), dim_resolve(b), -1);
}

struct dim dim_mul(struct dim a, struct dim b)
{
    return raw_mul(dim_resolve(a), dim_resolve(b));
}

struct dim dim_div_exact(struct dim a, struct dim b)
{
    return raw_div_exact(dim_resolve(a), dim_resolve(b));
}

bool dim_constant(struct dim a, int64_t *constant)
{
    a = dim_resolve(a);
    if (!a.terms)
        *constant = a.constant;
    return !a.terms;
}

bool dim_is(struct dim a, int64_t constant)
{
    return raw_same(dim_resolve(a), dim_of(constant));
}

bool dim_equal(struct dim a, struct dim b)
{
    return raw_same(a, b) || raw_same(dim_resolve(a), dim_resolve(b));
}

/* Whether dim_resolve() has found nothing to put in their place, and would not look again. */
static bool is_resolved(const struct terms *terms)
{
    return terms->memo.epoch == terms->dims->epoch &&
           raw_same(terms->memo.value, (struct dim){0, terms});
}

double dim_lowest_on(struct dim a, enum footing footing)
{
    if (!a.terms)
        return (double)a.constant;
    double lowest[2];
    double highest = 0;
    raw_bounds(a, footing, &lowest[0], &highest);
    if (!dim_is_known(a) || is_resolved(a.terms))
        return lowest[0];
    raw_bounds(dim_resolve(a), footing, &lowest[1], &highest);
    return fmax(lowest[0], lowest[1]);
}

double dim_lowest(struct dim a)
{
    return dim_lowest_on(a, FOOTING_PROOF);
}

double dim_highest(struct dim a)
{
    double lowest = 0;
    double highest = 0;
    raw_bounds(dim_resolve(a), FOOTING_PROOF, &lowest, &highest);
    return highest;
}

static bool never_negative(struct dim a, unsigned depth);

/* With one of the term's operands in place of its minimum or maximum. */
static bool case_holds(struct dim a, const struct term *term, struct dim operand, unsigned depth)
{
    struct dim rest = raw_add_scaled(a, term_as_dim(a.terms->dims, *term), -1);
    return never_negative(raw_add_scaled(rest, dim_resolve(operand), term->coefficient), depth - 1);
}

static bool never_negative(struct dim a, unsigned depth)
{
    if (!a.terms)
        return a.constant >= 0;
    if (dim_lowest(a) >= 0)
        return true;
    /* A split that needs both cases loses nothing, so it goes first. */
    const struct term *either = NULL;
    for (size_t i = 0; depth && i < a.terms->count; i++) {
        const struct term *term = &a.terms->items[i];
        const struct atom *atom = term_lone_atom(a.terms->dims, term);
        if (!atom || (atom->kind != ATOM_MIN && atom->kind != ATOM_MAX))
            continue;
        if ((atom->kind == ATOM_MIN) == (term->coefficient > 0))
            return case_holds(a, term, atom->a, depth) && case_holds(a, term, atom->b, depth);
        either = either ? either : term;
    }
    if (!either)
        return false;
    const struct atom *atom = term_lone_atom(a.terms->dims, either);
    return case_holds(a, either, atom->a, depth) || case_holds(a, either, atom->b, depth);
}

bool dim_at_most(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (!a.terms && !b.terms)
        return a.constant <= b.constant;
    return dim_highest(a) < dim_lowest(b) || never_negative(raw_add_scaled(b, a, -1), PROOF_DEPTH);
}

bool dim_at_least(struct dim a, int64_t constant)
{
    return (a.terms && dim_lowest(a) >= (double)constant) || dim_at_most(dim_of(constant), a);
}

static unsigned nesting_of(struct dim a)
{
    unsigned nesting = 0;
    for (size_t i = 0; a.terms && i < a.terms->count; i++) {
        for (size_t j = 0; j < term_degree(&a.terms->items[i]); j++) {
            const struct atom *atom = atom_at(a.terms->dims, a.terms->items[i].atoms[j]);
            nesting = atom->nesting > nesting ? atom->nesting : nesting;
        }
    }
    return nesting;
}

static void bound_compound(struct atom *atom, enum footing footing)
{
    double low[2];
    double high[2];
    double lowest = 0;
    raw_bounds(atom->a, footing, &low[0], &high[0]);
    raw_bounds(atom->b, footing, &low[1], &high[1]);
    if (atom->kind == ATOM_DIV) {
        low[1] = fmax(low[1], 1);
        lowest = low[0] < 0 || !atom->b.terms ? floor(low[0] / low[1]) : 0;
        high[0] = high[0] > 0 ? floor(high[0] / low[1]) : 0;
    } else {
        bool grows =
            atom->kind == ATOM_MAX || (atom->kind == ATOM_BROADCAST && fmin(low[0], low[1]) >= 1);
        lowest = (grows ? fmax : fmin)(low[0], low[1]);
        high[0] = (atom->kind == ATOM_MIN ? fmin : fmax)(high[0], high[1]);
    }
    atom->lowest[footing] = fmax(atom->lowest[footing], lowest);
    if (footing == FOOTING_PROOF)
        atom->highest = high[0];
}

/* At least one of the operands varies. */
struct dim raw_compound(enum atom_kind kind, struct dim a, struct dim b)
{
    if (!dim_is_known(a) || !dim_is_known(b) || (!a.terms && !b.terms))
        return dim_unknown();
    struct dims *dims = (a.terms ? a.terms : b.terms)->dims;
    int64_t left = a.terms ? a.terms->id : 0;
    int64_t right = b.terms ? b.terms->id : 0;
    if (kind != ATOM_DIV && (left < right || (left == right && a.constant < b.constant)))
        return raw_compound(kind, b, a);
    int64_t key[] = {kind, left, a.constant, right, b.constant};
    struct atom *atom = table_get(&dims->compounds, key, sizeof key);
    if (!atom) {
        unsigned nesting = 1 + (nesting_of(a) > nesting_of(b) ? nesting_of(a) : nesting_of(b));
        if (nesting > MAX_NESTING)
            return dim_unknown();
        atom = atom_create(dims, kind);
        atom->a = a;
        atom->b = b;
        atom->nesting = nesting;
        for (int footing = 0; footing < FOOTING_COUNT; footing++)
            atom->lowest[footing] = -INFINITY;
        table_set(&dims->compounds, arena_copy(dims->arena, key, 1, sizeof key), sizeof key, atom);
    }
    /* More may be known about the operands by now. */
    for (enum footing footing = 0; footing < FOOTING_COUNT; footing++)
        bound_compound(atom, footing);
    return atom_as_dim(dims, atom);
}

static struct dim compound(enum atom_kind kind, struct dim a, struct dim b)
{
    return dim_resolve(raw_compound(kind, a, b));
}

struct dim dim_min(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    return dim_at_most(a, b) ? a : dim_at_most(b, a) ? b : compound(ATOM_MIN, a, b);
}

struct dim dim_max(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    return dim_at_most(a, b) ? b : dim_at_most(b, a) ? a : compound(ATOM_MAX, a, b);
}

static int64_t floor_quotient(int64_t a, int64_t positive)
{
    return a / positive - (a % positive < 0);
}

static struct dim divide_by_constant(struct dim a, int64_t divisor);

/* floor((floor(x / m) + k) / n) is floor((x + k * m) / (m * n)), as after two strided convolutions.
 */
static struct dim divide_rest(struct dim rest, int64_t divisor)
{
    const struct atom *atom = dim_as_atom((struct dim){0, rest.terms});
    int64_t both = 0;
    if (!atom || atom->kind != ATOM_DIV || atom->b.terms ||
        __builtin_mul_overflow(atom->b.constant, divisor, &both))
        return compound(ATOM_DIV, rest, dim_of(divisor));
    struct dim inner = raw_add_scaled(atom->a, atom->b, rest.constant);
    return dim_is_known(inner) ? divide_by_constant(inner, both) : inner;
}

/* Whole multiples of the divisor come out, so that one quotient has one spelling. */
static struct dim divide_by_constant(struct dim a, int64_t divisor)
{
    struct polynomial all;
    struct polynomial whole;
    polynomial_init(&all, a);
    polynomial_init(&whole, dim_of(0));
    whole.dims = all.dims;
    int64_t common = divisor;
    for (size_t i = 0; i < all.count; i++) {
        struct term term = all.items[i];
        if (term.atoms[0] && term.coefficient % divisor) {
            common = integer_gcd(common, term.coefficient);
            continue;
        }
        term.coefficient = floor_quotient(term.coefficient, divisor);
        polynomial_add_term(&whole, term);
    }
    struct dim quotient = polynomial_finish(&whole);
    struct dim rest = raw_add_scaled(a, quotient, -divisor);
    if (!rest.terms)
        return quotient;
    rest.constant -= rest.constant % common;
    rest = raw_div_exact(rest, dim_of(common));
    return dim_add(quotient, divide_rest(rest, divisor / common));
}

struct dim dim_div_floor(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    struct dim exact = raw_div_exact(a, b);
    if (dim_is_known(exact) || !dim_is_known(a) || (!b.terms && b.constant <= 0))
        return exact;
    if (!b.terms)
        return divide_by_constant(a, b.constant);
    struct dim ratio = dim_ratio(a, b);
    return dim_is_known(ratio) ? ratio : compound(ATOM_DIV, a, b);
}

struct dim dim_div_ceil(struct dim a, struct dim b)
{
    return dim_div_floor(dim_add(a, dim_sub(b, dim_of(1))), b);
}

static struct dim_step step_of_product(struct dim a)
{
    struct dims *dims = a.terms->dims;
    const struct term *term = &a.terms->items[0];
    const struct atom *atom = atom_at(dims, term->atoms[0]);
    struct dim first = atom_as_dim(dims, atom);
    if (!dim_as_atom(a))
        return (struct dim_step){DIM_MUL, {first, raw_div_exact(a, first)}};
    struct dim_step step = {DIM_NONE, {atom->b, atom->a}};
    if (atom->kind == ATOM_MIN || atom->kind == ATOM_MAX)
        step = (struct dim_step){atom->kind == ATOM_MIN ? DIM_MIN : DIM_MAX, {atom->a, atom->b}};
    else if (atom->kind == ATOM_BROADCAST)
        step.kind = DIM_BROADCAST;
    return step;
}

struct dim_step dim_last_step(struct dim a)
{
    a = dim_resolve(a);
    if (!a.terms || !dim_is_known(a))
        return (struct dim_step){.kind = DIM_NONE};
    if (a.terms->count == 1 && !a.constant)
        return step_of_product(a);
    struct dim first = term_as_dim(a.terms->dims, a.terms->items[0]);
    return (struct dim_step){DIM_ADD, {first, raw_add_scaled(a, first, -1)}};
}

struct dim atom_apply(enum atom_kind kind, struct dim a, struct dim b)
{
    if (kind == ATOM_DIV)
        return dim_div_floor(a, b);
    if (kind == ATOM_BROADCAST)
        return dim_broadcast(a, b);
    return kind == ATOM_MIN ? dim_min(a, b) : dim_max(a, b);
}
