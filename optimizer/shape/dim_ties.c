/* Classes of lengths that have met, and that callers all but always pass alike. */
#include "optimizer/shape/polynomial.h"

#define NAMING_STEPS 64

struct tie {
    struct dim dim;
    struct tie *leader; /* NULL for the one that stands for its class. */
    struct dim sum;     /* Of a leader: a member with several terms, or 0. */
};

static struct tie *leader_of(struct dim a)
{
    struct dims *dims = a.terms->dims;
    struct tie *tie = table_get(&dims->ties, &a, sizeof a);
    if (!tie) {
        tie = NEW(dims->arena, struct tie, 1);
        *tie = (struct tie){a, NULL, a.terms->count > 1 ? a : dim_of(0)};
        table_set(&dims->ties, &tie->dim, sizeof tie->dim, tie);
    }
    for (; tie->leader; tie = tie->leader)
        tie->leader = tie->leader->leader ? tie->leader->leader : tie->leader;
    return tie;
}

static bool varies(struct dim a)
{
    return a.terms && dim_is_known(a);
}

/* Whether a - b is the difference of two terms, which are then in `rests`. */
static bool find_rests(struct dim a, struct dim b, struct dim *rests)
{
    struct dim difference = dim_sub(a, b);
    if (!varies(difference) || difference.constant || difference.terms->count != 2)
        return false;
    struct term first = difference.terms->items[0];
    struct term second = difference.terms->items[1];
    if (first.coefficient == INT64_MIN || second.coefficient != -first.coefficient)
        return false;
    first.coefficient = second.coefficient = 1;
    rests[0] = term_as_dim(difference.terms->dims, first);
    rests[1] = term_as_dim(difference.terms->dims, second);
    return true;
}

void dim_tie(struct dim a, struct dim b)
{
    if (!varies(a) || !varies(b))
        return;
    struct tie *first = leader_of(a);
    struct tie *second = leader_of(b);
    if (first == second)
        return;
    second->leader = first;
    /* Where past + new meets the mask in every layer, the layers' pasts go together. */
    struct dim rests[2];
    if (find_rests(first->sum, second->sum, rests))
        dim_tie(rests[0], rests[1]);
    else if (second->sum.terms)
        first->sum = second->sum;
}

bool dim_tied(struct dim a, struct dim b)
{
    struct dim left[MAX_MEMBERS];
    struct dim right[MAX_MEMBERS];
    if (dim_equal(a, b))
        return true;
    return broadcast_members(dim_resolve(a), left) && broadcast_members(dim_resolve(b), right) &&
           varies(left[0]) && varies(right[0]) && leader_of(left[0]) == leader_of(right[0]);
}

static struct dim apply_as_usual(enum atom_kind kind, struct dim a, struct dim b)
{
    if (kind == ATOM_BROADCAST && dim_is_positive(dim_min(a, b), FOOTING_HABIT) &&
        (dim_at_most(a, b) || dim_at_most(b, a)))
        return dim_max(a, b);
    if (kind == ATOM_MIN && dim_is(b, 1) && dim_is_positive(a, FOOTING_HABIT))
        return b;
    return atom_apply(kind, a, b);
}

/* What the dim would be if axes of one name were equal, and only caches were empty. */
static struct dim by_names(struct dim a, int *steps)
{
    if (!varies(a))
        return a;
    struct dims *dims = a.terms->dims;
    struct dim sum = dim_of(a.constant);
    for (const struct term *term = a.terms->items; term < a.terms->items + a.terms->count; term++) {
        struct dim product = dim_of(term->coefficient);
        for (size_t i = 0; i < term_degree(term); i++) {
            const struct atom *atom = atom_at(dims, term->atoms[i]);
            struct dim factor = atom->namesake.terms ? atom->namesake : atom_as_dim(dims, atom);
            if (--*steps < 0)
                return dim_unknown();
            if (atom->kind != ATOM_SYMBOL) {
                struct dim first = by_names(atom->a, steps);
                factor = apply_as_usual(atom->kind, first, by_names(atom->b, steps));
            }
            product = dim_mul(product, factor);
        }
        sum = dim_add(sum, product);
    }
    return sum;
}

static struct dim as_named(struct dim a)
{
    if (!varies(a))
        return a;
    struct dims *dims = a.terms->dims;
    bool learning = dims->learning;
    int steps = NAMING_STEPS;
    dims->learning = false;
    a = by_names(dim_resolve(a), &steps);
    dims->learning = learning;
    return a;
}

bool dim_named_alike(struct dim a, struct dim b)
{
    return dim_equal(a, b) || dim_equal(as_named(a), as_named(b));
}

void dims_trust_names(struct dims *dims)
{
    dims->trusts_names = true;
}

bool dim_taken_for_equal(struct dim a, struct dim b)
{
    const struct terms *terms = varies(a) ? a.terms : varies(b) ? b.terms : NULL;
    return terms && terms->dims->trusts_names ? dim_named_alike(a, b) : dim_equal(a, b);
}

bool dim_taken_for_positive(struct dim a)
{
    bool is_trusted = varies(a) && a.terms->dims->trusts_names;
    return dim_is_positive(a, is_trusted ? FOOTING_HABIT : FOOTING_PROOF);
}

bool dim_is_named_constant(struct dim a)
{
    int64_t constant = 0;
    return dim_constant(as_named(a), &constant);
}

bool dim_has_key_cache(struct dim a)
{
    a = dim_resolve(a);
    for (size_t i = 0; varies(a) && i < a.terms->count; i++) {
        const struct atom *atom = term_lone_atom(a.terms->dims, &a.terms->items[i]);
        if (atom && atom->is_key_cache)
            return true;
    }
    return false;
}
