/* Arithmetic and comparison of dims. */
#include <math.h>

#include "optimizer/shape/polynomial.h"

/* A proof splits into cases at each minimum and maximum, this many times over. */
#define PROOF_DEPTH 4

struct dim dim_symbol(struct dims *dims, double lowest, double highest)
{
    struct atom *atom = atom_create(dims, ATOM_SYMBOL);
    atom->lowest = lowest;
    atom->highest = highest;
    return atom_as_dim(dims, atom);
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

double dim_lowest(struct dim a)
{
    double lowest[2];
    double highest = 0;
    raw_bounds(a, &lowest[0], &highest);
    raw_bounds(dim_resolve(a), &lowest[1], &highest);
    return fmax(lowest[0], lowest[1]);
}

double dim_highest(struct dim a)
{
    double lowest = 0;
    double highest = 0;
    raw_bounds(dim_resolve(a), &lowest, &highest);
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

static void bound_compound(struct atom *atom)
{
    double low[2];
    double high[2];
    raw_bounds(atom->a, &low[0], &high[0]);
    raw_bounds(atom->b, &low[1], &high[1]);
    if (atom->kind == ATOM_DIV) {
        low[1] = fmax(low[1], 1);
        atom->lowest = low[0] < 0 || !atom->b.terms ? floor(low[0] / low[1]) : 0;
        atom->highest = high[0] > 0 ? floor(high[0] / low[1]) : 0;
    } else {
        atom->lowest = (atom->kind == ATOM_MAX ? fmax : fmin)(low[0], low[1]);
        atom->highest = (atom->kind == ATOM_MIN ? fmin : fmax)(high[0], high[1]);
    }
}

/* The operands are resolved, and at least one of them varies. */
static struct dim compound(enum atom_kind kind, struct dim a, struct dim b)
{
    if (!dim_is_known(a) || !dim_is_known(b) || (!a.terms && !b.terms))
        return dim_unknown();
    struct dims *dims = (a.terms ? a.terms : b.terms)->dims;
    int64_t left = a.terms ? a.terms->id : 0;
    int64_t right = b.terms ? b.terms->id : 0;
    if (kind != ATOM_DIV && (left < right || (left == right && a.constant < b.constant)))
        return compound(kind, b, a);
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
        bound_compound(atom);
        table_set(&dims->compounds, arena_copy(dims->arena, key, 1, sizeof key), sizeof key, atom);
    }
    return dim_resolve(atom_as_dim(dims, atom));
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

static const struct atom *dim_as_atom(struct dim a)
{
    const struct terms *terms = a.terms;
    if (!terms || a.constant || terms->count != 1 || terms->items[0].coefficient != 1)
        return NULL;
    return term_lone_atom(terms->dims, &terms->items[0]);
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
    return b.terms ? compound(ATOM_DIV, a, b) : divide_by_constant(a, b.constant);
}

struct dim dim_div_ceil(struct dim a, struct dim b)
{
    return dim_div_floor(dim_add(a, dim_sub(b, dim_of(1))), b);
}

/* Whether `cut` is min(start + length, size) - min(start, size), as in table[start:start+length].
 */
static bool is_table_window(struct dim cut, struct dim length)
{
    if (!cut.terms || cut.terms->count != 2 || cut.constant)
        return false;
    const struct term *terms = cut.terms->items;
    size_t plus = terms[1].coefficient > 0;
    const struct atom *end = term_lone_atom(cut.terms->dims, &terms[plus]);
    const struct atom *start = term_lone_atom(cut.terms->dims, &terms[!plus]);
    if (!end || !start || end->kind != ATOM_MIN || start->kind != ATOM_MIN ||
        terms[plus].coefficient != 1 || terms[!plus].coefficient != -1)
        return false;
    const struct dim ends[] = {end->a, end->b};
    const struct dim starts[] = {start->a, start->b};
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            if (dim_equal(ends[i], starts[j]) && dim_equal(dim_sub(ends[!i], starts[!j]), length))
                return true;
    return false;
}

/*
 * Whether broadcasting `other` against `a` can only give `a`. A clamped slice of a table is empty
 * only where it starts past the table's end, and such positions are outside what we promise.
 */
static bool prevails(struct dim a, struct dim other)
{
    if (dim_is(other, 1) || dim_is(a, 0) || dim_at_least(a, 2))
        return true;
    return is_table_window(other, a) || (dim_at_least(other, 1) && dim_at_most(other, a));
}

/* min(a, n) for a constant n above 1 is 1 only where a is, so it broadcasts only against its equal.
 */
static bool is_capped(struct dim capped, struct dim a)
{
    const struct atom *atom = dim_as_atom(capped);
    return atom && atom->kind == ATOM_MIN && dim_equal(atom->a, a) && dim_at_least(atom->b, 2);
}

struct dim dim_broadcast(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (raw_same(a, b) || dim_is(b, 1))
        return a;
    if (dim_is(a, 1))
        return b;
    if (dim_at_least(a, 2) && dim_at_least(b, 2))
        return dim_require_equal(a, b);
    if (is_capped(a, b) || is_capped(b, a))
        dim_require_equal(a, b);
    if (prevails(a, b))
        return a;
    if (prevails(b, a))
        return b;
    return compound(dim_at_least(a, 1) && dim_at_least(b, 1) ? ATOM_MAX : ATOM_BROADCAST, a, b);
}

bool dim_as_maximum(struct dim a, struct dim *operands)
{
    const struct atom *atom = dim_as_atom(dim_resolve(a));
    if (!atom || atom->kind != ATOM_MAX)
        return false;
    operands[0] = atom->a;
    operands[1] = atom->b;
    return true;
}

struct dim atom_apply(enum atom_kind kind, struct dim a, struct dim b)
{
    if (kind == ATOM_DIV)
        return dim_div_floor(a, b);
    if (kind == ATOM_BROADCAST)
        return dim_broadcast(a, b);
    return kind == ATOM_MIN ? dim_min(a, b) : dim_max(a, b);
}
