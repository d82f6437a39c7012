/*
 * Lengths that meet in a broadcast. Each is 1 or the result, and a caller may pass either, whatever
 * the axes are called. So the result is kept as the set of its members, in one order.
 */
#include "optimizer/shape/polynomial.h"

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

/* A multiple of the number of heads, say, may be 0 but not 1. */
static bool is_never_one(struct dim a)
{
    int64_t step = 0;
    for (size_t i = 0; a.terms && i < a.terms->count; i++)
        step = integer_gcd(step, a.terms->items[i].coefficient);
    return dim_is(a, 0) || dim_at_least(a, 2) || (step > 1 && (a.constant % step - 1) % step);
}

/* min(a, n) for a constant n above 1 is 1 only where a is, so it broadcasts only against its equal.
 */
static bool is_capped(struct dim capped, struct dim a)
{
    const struct atom *atom = dim_as_atom(capped);
    return atom && atom->kind == ATOM_MIN && dim_equal(atom->a, a) && dim_at_least(atom->b, 2);
}

/*
 * Whether broadcasting `other` against `a` can only give `a`. A clamped slice of a table is empty
 * only where it starts past the table's end, and such positions are outside what we promise.
 */
static bool prevails(struct dim a, struct dim other)
{
    if (dim_equal(a, other) || dim_is(other, 1) || is_never_one(a) || is_table_window(other, a))
        return true;
    return (other.terms && dim_is_known(dim_div_exact(a, other))) ||
           (dim_at_least(other, 1) && dim_at_most(other, a)) ||
           (dim_as_atom(a) && dim_equal(raw_compound(ATOM_BROADCAST, a, other), a));
}

struct members {
    size_t count;
    struct dim items[2 * MAX_MEMBERS];
};

static bool gather(struct members *list, struct dim a, size_t most, unsigned depth)
{
    const struct atom *atom = dim_as_atom(a);
    if (!atom || atom->kind != ATOM_BROADCAST) {
        a = dim_resolve(a);
        atom = dim_as_atom(a);
    }
    if (atom && atom->kind == ATOM_BROADCAST)
        return depth && gather(list, atom->a, most, depth - 1) &&
               gather(list, atom->b, most, depth - 1);
    if (list->count == most || !dim_is_known(a))
        return false;
    list->items[list->count++] = a;
    return true;
}

size_t broadcast_members(struct dim a, struct dim *members)
{
    struct members list = {0};
    if (!gather(&list, a, MAX_MEMBERS, MAX_NESTING))
        return 0;
    for (size_t i = 0; i < list.count; i++)
        members[i] = list.items[i];
    return list.count;
}

/* n * n * x is 1 only where n * x is, and the other way round. */
static bool repeats_factor(struct dim larger, struct dim a)
{
    struct dim factor = dim_div_exact(larger, a);
    return factor.terms && dim_is_known(dim_div_exact(a, factor)) && dim_at_least(factor, 0);
}

static bool is_product(struct dim a)
{
    return a.terms && a.terms->count == 1 && !a.constant;
}

/* Of the -1 of a Reshape to sizes that vary, what is divided. Of any other dim, unknown. */
static struct dim dividend_of(struct dim a)
{
    for (size_t i = 0; is_product(a) && i < term_degree(&a.terms->items[0]); i++) {
        const struct atom *atom = atom_at(a.terms->dims, a.terms->items[0].atoms[i]);
        if (atom->kind == ATOM_DIV && atom->b.terms)
            return raw_mul(raw_div_exact(a, atom_as_dim(a.terms->dims, atom)), atom->a);
    }
    return dim_unknown();
}

/*
 * All that names settle: two layers' past plus new keys, and a -1 that is `b` unless the Reshape
 * moves elements between rows. A caller may pass an axis of length 1 to have it repeated, but these
 * are 1 only by accident.
 */
static bool is_settled_by_names(struct dim a, struct dim b)
{
    if (!a.terms || !a.terms->dims->learning)
        return false;
    struct dim dividend = dividend_of(a);
    bool is_computed = dim_is_known(dividend)
                           ? dim_is_named_constant(a) || dim_is_known(dim_div_exact(dividend, b))
                           : a.terms->count > 1 && dim_has_key_cache(a);
    return is_computed && dim_taken_for_equal(a, b);
}

static void meet(struct dim a, struct dim b)
{
    dim_tie(a, b);
    if (is_settled_by_names(a, b) || is_settled_by_names(b, a) ||
        (is_never_one(a) && is_never_one(b)) || is_capped(a, b) || is_capped(b, a) ||
        repeats_factor(a, b) || repeats_factor(b, a))
        dim_require_equal(a, b);
}

static bool comes_before(struct dim a, struct dim b)
{
    uint32_t left = a.terms ? a.terms->id : 0;
    uint32_t right = b.terms ? b.terms->id : 0;
    return left < right || (left == right && a.constant < b.constant);
}

/* Keeps the list in order, and free of members that another one settles. */
static void admit(struct members *list, struct dim a)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (prevails(list->items[i], a) && (a.terms || !is_never_one(a) || !list->items[i].terms))
            return;
    for (size_t i = 0; i < list->count; i++)
        if (!prevails(a, list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept + 1;
    for (; kept && comes_before(a, list->items[kept - 1]); kept--)
        list->items[kept] = list->items[kept - 1];
    list->items[kept] = a;
}

struct dim dim_broadcast(struct dim a, struct dim b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (raw_same(a, b) || dim_is(b, 1))
        return a;
    if (dim_is(a, 1))
        return b;
    struct members all = {0};
    struct members kept = {0};
    if (!gather(&all, a, COUNT_OF(all.items), MAX_NESTING) ||
        !gather(&all, b, COUNT_OF(all.items), MAX_NESTING))
        return is_never_one(a) ? a : is_never_one(b) ? b : dim_unknown();
    for (size_t i = 0; i < all.count; i++)
        for (size_t j = 0; j < i; j++)
            meet(all.items[j], all.items[i]);
    for (size_t i = 0; i < all.count; i++)
        admit(&kept, dim_resolve(all.items[i]));
    struct dim result = kept.items[0];
    for (size_t i = 1; i < kept.count; i++)
        result = raw_compound(ATOM_BROADCAST, result, kept.items[i]);
    return dim_resolve(result);
}

bool dim_broadcasts_to(struct dim a, struct dim full)
{
    struct dim small[MAX_MEMBERS];
    struct dim large[MAX_MEMBERS];
    if (dim_is(a, 1) || dim_equal(a, full))
        return true;
    size_t count = broadcast_members(dim_resolve(a), small);
    size_t full_count = broadcast_members(dim_resolve(full), large);
    for (size_t i = 0; i < count; i++) {
        bool fits = false;
        for (size_t j = 0; j < full_count && !fits; j++)
            fits = dim_equal(small[i], large[j]) ||
                   dim_equal(raw_compound(ATOM_BROADCAST, small[i], large[j]), large[j]);
        if (!fits)
            return false;
    }
    return count > 0;
}

/* Puts whole / part in the place of a factor that `part` is broadcast to. */
static struct dim divide_factor(struct dim product, struct dim part)
{
    for (size_t i = 0; is_product(product) && i < term_degree(&product.terms->items[0]); i++) {
        struct dims *dims = product.terms->dims;
        const struct atom *atom = atom_at(dims, product.terms->items[0].atoms[i]);
        struct dim whole = atom_as_dim(dims, atom);
        if (!dim_broadcasts_to(part, whole))
            continue;
        struct dim times = raw_compound(ATOM_DIV, whole, part);
        if (dim_is_known(times) && atom->lowest[FOOTING_HABIT] >= 1)
            dim_as_atom(times)->lowest[FOOTING_HABIT] = 1;
        return raw_mul(raw_div_exact(product, whole), times);
    }
    return dim_unknown();
}

struct dim dim_ratio(struct dim a, struct dim b)
{
    if (!is_product(a) || !is_product(b))
        return dim_unknown();
    struct dims *dims = b.terms->dims;
    const struct term *term = &b.terms->items[0];
    struct dim left[MAX_DEGREE];
    size_t count = 0;
    a = raw_div_exact(a, dim_of(term->coefficient));
    for (size_t i = 0; i < term_degree(term); i++) {
        struct dim factor = atom_as_dim(dims, atom_at(dims, term->atoms[i]));
        struct dim exact = raw_div_exact(a, factor);
        if (dim_is_known(exact))
            a = exact;
        else
            left[count++] = factor;
    }
    for (size_t i = 0; i < count; i++)
        a = divide_factor(a, left[i]);
    return dim_resolve(a);
}
