#include "optimizer/shape/polynomial.h"

#include <math.h>
#include <string.h>

const struct terms unknown_terms = {0};

struct dims *dims_create(struct arena *arena)
{
    struct dims *dims = NEW(arena, struct dims, 1);
    dims->arena = dims->terms.arena = dims->compounds.arena = dims->ties.arena = dims->names.arena =
        arena;
    dims->epoch = 1;
    return dims;
}

int64_t integer_gcd(int64_t a, int64_t b)
{
    if (a == INT64_MIN || b == INT64_MIN)
        return 1;
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Lexicographic order, which multiplication preserves, as long division needs. */
static int compare_atoms(const struct term *a, const struct term *b)
{
    for (size_t i = 0; i < MAX_DEGREE; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i] > b->atoms[i] ? 1 : -1;
    return 0;
}

void polynomial_init(struct polynomial *p, struct dim a)
{
    p->overflowed = !dim_is_known(a);
    p->dims = a.terms ? a.terms->dims : NULL;
    p->count = a.terms ? a.terms->count : 0;
    if (p->count)
        memcpy(p->items, a.terms->items, p->count * sizeof *p->items);
    if (a.constant && p->count == MAX_TERMS)
        p->overflowed = true;
    else if (a.constant)
        p->items[p->count++] = (struct term){.coefficient = a.constant};
}

void polynomial_add_term(struct polynomial *p, struct term term)
{
    size_t at = 0;
    while (at < p->count && compare_atoms(&p->items[at], &term) > 0)
        at++;
    struct term *slot = &p->items[at];
    if (at < p->count && !compare_atoms(slot, &term)) {
        p->overflowed |=
            __builtin_add_overflow(slot->coefficient, term.coefficient, &slot->coefficient);
        if (!slot->coefficient)
            memmove(slot, slot + 1, (--p->count - at) * sizeof *slot);
    } else if (term.coefficient && p->count == MAX_TERMS) {
        p->overflowed = true;
    } else if (term.coefficient) {
        memmove(slot + 1, slot, (p->count++ - at) * sizeof *slot);
        *slot = term;
    }
}

struct dim polynomial_finish(const struct polynomial *p)
{
    if (p->overflowed)
        return dim_unknown();
    size_t count = p->count;
    struct dim result = {0};
    if (count && !p->items[count - 1].atoms[0])
        result.constant = p->items[--count].coefficient;
    if (!count || !p->dims)
        return result;
    size_t size = count * sizeof *p->items;
    struct terms *terms = table_get(&p->dims->terms, p->items, size);
    if (!terms) {
        terms = arena_alloc(p->dims->arena, 1, sizeof *terms + size);
        terms->dims = p->dims;
        terms->id = (uint32_t)p->dims->terms.count + 1;
        terms->lowest = -INFINITY;
        terms->count = count;
        memcpy(terms->items, p->items, size);
        table_set(&p->dims->terms, terms->items, size, terms);
    }
    result.terms = terms;
    return result;
}

struct dim term_as_dim(struct dims *dims, struct term term)
{
    struct polynomial p;
    polynomial_init(&p, dim_of(0));
    p.dims = dims;
    polynomial_add_term(&p, term);
    return polynomial_finish(&p);
}

static bool term_multiply(const struct term *a, const struct term *b, struct term *product)
{
    size_t left = term_degree(a);
    size_t right = term_degree(b);
    *product = (struct term){0};
    if (left + right > MAX_DEGREE)
        return false;
    for (size_t i = 0, j = 0; i + j < left + right;) {
        bool takes_left = j == right || (i < left && a->atoms[i] > b->atoms[j]);
        product->atoms[i + j] = takes_left ? a->atoms[i] : b->atoms[j];
        *(takes_left ? &i : &j) += 1;
    }
    return !__builtin_mul_overflow(a->coefficient, b->coefficient, &product->coefficient);
}

/* Fails unless the divisor's coefficient and atoms all go into the term's. */
static bool term_divide(struct term *term, const struct term *divisor)
{
    if (term->coefficient == INT64_MIN || term->coefficient % divisor->coefficient)
        return false;
    struct term quotient = {.coefficient = term->coefficient / divisor->coefficient};
    size_t kept = 0;
    size_t taken = 0;
    for (size_t i = 0; i < term_degree(term); i++) {
        if (taken < MAX_DEGREE && term->atoms[i] == divisor->atoms[taken])
            taken++;
        else
            quotient.atoms[kept++] = term->atoms[i];
    }
    if (taken < term_degree(divisor))
        return false;
    *term = quotient;
    return true;
}

static void add_product(struct polynomial *sum, const struct polynomial *p, const struct term *by)
{
    sum->overflowed |= p->overflowed;
    sum->dims = sum->dims ? sum->dims : p->dims;
    for (size_t i = 0; i < p->count; i++) {
        struct term product;
        sum->overflowed |= !term_multiply(&p->items[i], by, &product);
        polynomial_add_term(sum, product);
    }
}

static struct dim add_terms_scaled(struct dim a, struct dim b, int64_t scale)
{
    struct polynomial sum;
    struct polynomial other;
    polynomial_init(&sum, a);
    polynomial_init(&other, b);
    sum.overflowed |= other.overflowed;
    sum.dims = sum.dims ? sum.dims : other.dims;
    for (size_t i = 0; i < other.count; i++) {
        struct term term = other.items[i];
        sum.overflowed |= __builtin_mul_overflow(term.coefficient, scale, &term.coefficient);
        polynomial_add_term(&sum, term);
    }
    return polynomial_finish(&sum);
}

struct dim raw_add_scaled(struct dim a, struct dim b, int64_t scale)
{
    /* Most sums make no new terms, so only their constants need adding. */
    if (b.terms && (a.terms || scale != 1 || b.terms->count == MAX_TERMS))
        return add_terms_scaled(a, b, scale);
    int64_t addend = 0;
    struct dim sum = {.terms = b.terms ? b.terms : a.terms};
    bool overflowed = __builtin_mul_overflow(b.constant, scale, &addend) ||
                      __builtin_add_overflow(a.constant, addend, &sum.constant);
    return overflowed || !dim_is_known(b) ? dim_unknown() : sum;
}

struct dim raw_mul(struct dim a, struct dim b)
{
    if (!a.terms || !b.terms)
        return a.terms ? raw_add_scaled(dim_of(0), a, b.constant)
                       : raw_add_scaled(dim_of(0), b, a.constant);
    struct polynomial sum;
    struct polynomial left;
    struct polynomial right;
    polynomial_init(&sum, dim_of(0));
    polynomial_init(&left, a);
    polynomial_init(&right, b);
    sum.overflowed = right.overflowed;
    for (size_t i = 0; i < right.count; i++)
        add_product(&sum, &left, &right.items[i]);
    return polynomial_finish(&sum);
}

struct dim raw_div_exact(struct dim a, struct dim b)
{
    if (!a.terms && !b.terms && b.constant > 0 && a.constant != INT64_MIN)
        return a.constant % b.constant ? dim_unknown() : dim_of(a.constant / b.constant);
    struct polynomial quotient;
    struct polynomial rest;
    struct polynomial divisor;
    polynomial_init(&quotient, dim_of(0));
    polynomial_init(&rest, a);
    polynomial_init(&divisor, b);
    quotient.dims = rest.dims;
    if (divisor.overflowed || !divisor.count)
        return dim_unknown();
    while (rest.count && !rest.overflowed && !quotient.overflowed) {
        struct term step = rest.items[0];
        if (!term_divide(&step, &divisor.items[0]))
            return dim_unknown();
        polynomial_add_term(&quotient, step);
        step.coefficient = -step.coefficient;
        add_product(&rest, &divisor, &step);
    }
    quotient.overflowed |= rest.overflowed;
    return polynomial_finish(&quotient);
}

/* Infinite bounds stand for large numbers, so zero times one of them is zero. */
static double times(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

/* fmin and fmax, which the compiler would call in the library. */
static double lesser(double a, double b)
{
    return a < b || isnan(b) ? a : b;
}

static double greater(double a, double b)
{
    return a > b || isnan(b) ? a : b;
}

struct interval {
    double low, high;
};

static struct interval term_bounds(const struct dims *dims, const struct term *term,
                                   enum footing footing)
{
    /* A coefficient is one number and never 0, so the first product has only two corners. */
    const struct atom *atom = atom_at(dims, term->atoms[0]);
    double ends[] = {(double)term->coefficient * atom->lowest[footing],
                     (double)term->coefficient * atom->highest};
    double low = lesser(ends[0], ends[1]);
    double high = greater(ends[0], ends[1]);
    for (size_t i = 1; i < MAX_DEGREE && term->atoms[i]; i++) {
        atom = atom_at(dims, term->atoms[i]);
        double corners[] = {times(low, atom->lowest[footing]), times(low, atom->highest),
                            times(high, atom->lowest[footing]), times(high, atom->highest)};
        low = lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3]));
        high = greater(greater(corners[0], corners[1]), greater(corners[2], corners[3]));
    }
    return (struct interval){low, high};
}

void raw_bounds(struct dim a, enum footing footing, double *lowest, double *highest)
{
    struct interval sum = {0, 0};
    if (!dim_is_known(a)) {
        sum = (struct interval){-INFINITY, INFINITY};
    } else if (a.terms) {
        for (size_t i = 0; i < a.terms->count; i++) {
            struct interval term = term_bounds(a.terms->dims, &a.terms->items[i], footing);
            sum.low += term.low;
            sum.high += term.high;
        }
        sum.low = greater(sum.low, a.terms->lowest);
    }
    *lowest = sum.low + (double)a.constant;
    *highest = sum.high + (double)a.constant;
}

struct atom *atom_create(struct dims *dims, enum atom_kind kind)
{
    struct atom *atom = NEW(dims->arena, struct atom, 1);
    *LIST_PUSH(dims->arena, &dims->atoms) = atom;
    atom->id = (uint32_t)dims->atoms.count;
    atom->kind = kind;
    return atom;
}

struct dim atom_as_dim(struct dims *dims, const struct atom *atom)
{
    return term_as_dim(dims, (struct term){1, {atom->id}});
}

struct atom *term_lone_atom(const struct dims *dims, const struct term *term)
{
    return term_degree(term) == 1 ? atom_at(dims, term->atoms[0]) : NULL;
}

struct atom *dim_as_atom(struct dim a)
{
    const struct terms *terms = a.terms;
    if (!terms || a.constant || terms->count != 1 || terms->items[0].coefficient != 1)
        return NULL;
    return term_lone_atom(terms->dims, &terms->items[0]);
}
