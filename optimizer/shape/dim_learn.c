/* Equalities that a model implies. One is kept as "this atom is that dim", and applies backwards.
 */
#include <math.h>

#include "optimizer/ir/graph.h"
#include "optimizer/shape/polynomial.h"

/* A chain of equalities is followed no further, which loses precision but not truth. */
#define MAX_RESOLVE_DEPTH 48

/* Both ends of a slice are clamped together, so a search among the newest atoms finds the other. */
#define RECENT_ATOMS 64
#define MENTION_STEPS 256

void dims_enter(struct dims *dims, const struct graph *scope, bool learning)
{
    dims->epoch += scope != dims->scope && dims->inner_bindings.count;
    dims->scope = scope;
    dims->learning = learning;
}

const struct graph *dims_open_supposition(struct dims *dims)
{
    struct graph *supposition = NEW(dims->arena, struct graph, 1);
    supposition->owner = NEW(dims->arena, struct node, 1);
    supposition->owner->graph = (struct graph *)dims->scope;
    dims_enter(dims, supposition, false);
    return supposition;
}

const struct graph *dims_suppose(struct dims *dims, struct dim a, struct dim b)
{
    const struct graph *outer = dims->scope;
    if (dim_equal(a, b))
        return outer;
    dims_open_supposition(dims);
    dims->learning = true;
    dim_require_equal(a, b);
    dims->learning = false;
    return outer;
}

void dims_forget(struct dims *dims, const struct graph *scope)
{
    for (size_t i = 0; i < dims->inner_bindings.count; i++)
        if (graph_encloses(scope, dims->inner_bindings.items[i]->scope))
            dims->inner_bindings.items[i]->scope = NULL;
    dims->epoch++;
}

uint64_t dims_lessons(const struct dims *dims)
{
    return dims->lessons;
}

static struct dim resolve_atom(struct dims *dims, struct atom *atom)
{
    if (atom->memo.epoch == dims->epoch)
        return atom->memo.value;
    /* Set first, so that an atom which is met again on the way stands for itself. */
    struct dim result = atom_as_dim(dims, atom);
    atom->memo = (struct memo){dims->epoch, result};

    const struct binding *binding = atom->bindings;
    while (binding && !graph_encloses(binding->scope, dims->scope))
        binding = binding->next;
    if (binding) {
        result = dim_resolve(binding->value);
    } else if (atom->kind != ATOM_SYMBOL) {
        struct dim a = dim_resolve(atom->a);
        struct dim b = dim_resolve(atom->b);
        if (!raw_same(a, atom->a) || !raw_same(b, atom->b))
            result = atom_apply(atom->kind, a, b);
    }
    if (dim_is_known(result))
        atom->memo.value = result;
    return atom->memo.value;
}

/* Out of line, as dim_resolve_terms() seldom needs it. The result is never unknown. */
__attribute__((noinline)) static struct dim resolve_terms(struct terms *terms)
{
    struct dims *dims = terms->dims;
    bool learning = dims->learning;
    dims->learning = false;
    dims->resolving++;
    struct dim sum = dim_of(0);
    for (size_t i = 0; i < terms->count; i++) {
        const struct term *term = &terms->items[i];
        struct dim product = dim_of(1);
        for (size_t j = 0; j < term_degree(term); j++)
            product = raw_mul(product, resolve_atom(dims, atom_at(dims, term->atoms[j])));
        sum = raw_add_scaled(sum, product, term->coefficient);
    }
    dims->resolving--;
    dims->learning = learning;
    return dim_is_known(sum) ? sum : (struct dim){0, terms};
}

struct dim dim_resolve_terms(struct dim a)
{
    struct terms *terms = (struct terms *)a.terms;
    if (terms->dims->resolving > MAX_RESOLVE_DEPTH)
        return a;
    if (terms->memo.epoch != terms->dims->epoch)
        terms->memo = (struct memo){terms->dims->epoch, resolve_terms(terms)};
    struct dim result = terms->memo.value;
    return __builtin_add_overflow(result.constant, a.constant, &result.constant) ? a : result;
}

/* It says yes when it has looked at `*steps` atoms. */
static bool may_mention(struct dim a, const struct atom *wanted, int *steps)
{
    for (size_t i = 0; a.terms && i < a.terms->count; i++) {
        for (size_t j = 0; j < term_degree(&a.terms->items[i]); j++) {
            const struct atom *atom = atom_at(a.terms->dims, a.terms->items[i].atoms[j]);
            if (atom == wanted || --*steps < 0 || may_mention(atom->a, wanted, steps) ||
                may_mention(atom->b, wanted, steps))
                return true;
        }
    }
    return false;
}

bool dim_may_depend_on(struct dim a, struct dim symbol)
{
    int steps = MENTION_STEPS;
    return !dim_is_known(a) || may_mention(dim_resolve(a), dim_as_atom(symbol), &steps);
}

/* Divides by every atom that is in all terms and is never zero. */
static struct dim without_common_atoms(struct dim zero)
{
    struct dims *dims = zero.terms->dims;
    const struct term first = zero.terms->items[0];
    for (size_t i = 0; i < term_degree(&first); i++) {
        const struct atom *atom = atom_at(dims, first.atoms[i]);
        struct dim reduced = raw_div_exact(zero, atom_as_dim(dims, atom));
        if (atom->lowest[FOOTING_PROOF] >= 1 && dim_is_known(reduced))
            zero = reduced;
    }
    return zero;
}

void binding_add(struct dims *dims, struct binding **list, struct dim value)
{
    struct binding *binding = NEW(dims->arena, struct binding, 1);
    *binding = (struct binding){dims->scope, value, *list};
    *list = binding;
    if (dims->scope->owner)
        *LIST_PUSH(dims->arena, &dims->inner_bindings) = binding;
    dims->lessons++;
}

bool dim_is_symbol(struct dim a)
{
    const struct atom *atom = dim_as_atom(dim_resolve(a));
    return atom && atom->kind == ATOM_SYMBOL;
}

void dims_suppose_symbol(struct dim symbol, struct dim value)
{
    if (!dim_is_symbol(symbol) || dim_may_depend_on(value, dim_resolve(symbol)))
        return;
    struct dims *dims = symbol.terms->dims;
    binding_add(dims, &dim_as_atom(dim_resolve(symbol))->bindings, value);
    dims->epoch++;
}

static void bind(struct dims *dims, struct atom *atom, struct dim value)
{
    binding_add(dims, &atom->bindings, value);
    dims->epoch++;
    dim_tie(value, atom_as_dim(dims, atom));
    for (enum footing footing = 0; footing < FOOTING_HABIT; footing++)
        if (atom->lowest[footing] >= 1)
            dim_require_positive(value, footing);
}

/* If a broadcast has turned out to be `value`, each of its members is 1 or that. */
static void absorb_members(struct dims *dims, const struct dim *members, size_t count,
                           struct dim value)
{
    for (size_t i = 0; i < count && value.terms; i++) {
        struct atom *both = dim_as_atom(dim_broadcast(value, members[i]));
        int steps = MENTION_STEPS;
        if (both && both->kind == ATOM_BROADCAST && !may_mention(dim_resolve(value), both, &steps))
            bind(dims, both, value);
    }
}

/* If min(a, n) has turned out to be a, then n clamps nothing below a either. */
static void release_smaller(struct dims *dims, const struct atom *clamp)
{
    size_t count = dims->atoms.count;
    for (size_t i = count > RECENT_ATOMS ? count - RECENT_ATOMS : 0; i < count; i++) {
        struct atom *atom = dims->atoms.items[i];
        int steps = MENTION_STEPS;
        if (atom != clamp && atom->kind == ATOM_MIN && raw_same(atom->b, clamp->b) &&
            dim_at_most(atom->a, clamp->a) && !may_mention(dim_resolve(atom->a), atom, &steps))
            bind(dims, atom, atom->a);
    }
}

static void settle(struct dims *dims, struct atom *atom, struct dim value)
{
    struct dim members[MAX_MEMBERS];
    size_t count =
        atom->kind == ATOM_BROADCAST ? broadcast_members(atom_as_dim(dims, atom), members) : 0;
    bind(dims, atom, value);
    absorb_members(dims, members, count, value);
    if (atom->kind == ATOM_MIN && dim_equal(value, atom->a))
        release_smaller(dims, atom);
    if (atom->kind == ATOM_DIV && dim_is(value, 1) && dim_broadcasts_to(atom->b, atom->a))
        dim_require_equal(atom->a, atom->b);
}

static bool keeps_bounds(const struct atom *atom, struct dim value)
{
    return dim_lowest(value) >= fmin(atom->lowest[FOOTING_PROOF], 0) &&
           (atom->lowest[FOOTING_HABIT] < 1 || dim_is_positive(value, FOOTING_HABIT));
}

/* Solves `zero` = 0 for its youngest atom whose lower bound would not be lost by that. */
static bool solve(struct dim zero)
{
    struct dims *dims = zero.terms->dims;
    for (size_t i = 0; i < zero.terms->count; i++) {
        const struct term *term = &zero.terms->items[i];
        struct atom *atom = term_lone_atom(dims, term);
        if (!atom)
            continue;
        struct dim others = raw_add_scaled(term_as_dim(dims, *term), zero, -1);
        struct dim value = raw_div_exact(others, dim_of(term->coefficient));
        int steps = MENTION_STEPS;
        if (dim_is_known(value) && !may_mention(value, atom, &steps) && keeps_bounds(atom, value)) {
            settle(dims, atom, value);
            return true;
        }
    }
    return false;
}

/* Whole numbers, none of them negative, multiply to 1 only if each is 1. */
static void require_unit(struct dim product)
{
    if (!product.terms || product.terms->count != 1 || product.constant)
        return;
    struct dims *dims = product.terms->dims;
    const struct term *term = &product.terms->items[0];
    for (size_t i = 0; i < term_degree(term); i++)
        if (term->coefficient != 1 || atom_at(dims, term->atoms[i])->lowest[FOOTING_PROOF] < 0)
            return;
    for (size_t i = 0; i < term_degree(term); i++) {
        struct atom *atom =
            dim_as_atom(dim_resolve(atom_as_dim(dims, atom_at(dims, term->atoms[i]))));
        if (atom)
            settle(dims, atom, dim_of(1));
    }
}

/* Converters take the larger of two lengths for their broadcast, which it is unless one is 0. */
static void settle_maximum(struct dim product, struct dim other)
{
    if (!product.terms || product.terms->count != 1)
        return;
    struct dims *dims = product.terms->dims;
    const struct term *term = &product.terms->items[0];
    for (size_t i = 0; i < term_degree(term); i++) {
        struct atom *atom = atom_at(dims, term->atoms[i]);
        if (atom->kind != ATOM_MAX || !dim_is_positive(atom->a, FOOTING_PROOF) ||
            !dim_is_positive(atom->b, FOOTING_PROOF))
            continue;
        /* Only `other` can show that the two have met. */
        dims->learning = false;
        struct dim both = dim_broadcast(atom->a, atom->b);
        dims->learning = true;
        int steps = MENTION_STEPS;
        if (both.terms && dim_is_known(dim_div_exact(other, both)) &&
            dim_broadcasts_to(atom->a, both) && dim_broadcasts_to(atom->b, both) &&
            !may_mention(both, atom, &steps))
            settle(dims, atom, both);
    }
}

/* A Reshape to the sizes of one input shows that the others did not broadcast it. */
static void solve_products(struct dim zero)
{
    struct dim first = term_as_dim(zero.terms->dims, zero.terms->items[0]);
    struct dim second = raw_add_scaled(first, zero, -1);
    if (!second.terms) {
        require_unit(raw_div_exact(first, second));
    } else if (dim_taken_for_positive(raw_mul(first, second))) {
        settle_maximum(first, second);
        settle_maximum(second, first);
        require_unit(dim_ratio(first, second));
        require_unit(dim_ratio(second, first));
    }
}

struct dim dim_require_equal(struct dim a, struct dim b)
{
    struct dim zero = dim_sub(a, b);
    if (dim_is_known(zero) && zero.terms && zero.terms->dims->learning) {
        zero = without_common_atoms(zero);
        if (zero.terms && !solve(zero))
            solve_products(zero);
    }
    a = dim_resolve(a);
    b = dim_resolve(b);
    return !dim_is_known(a) || (a.terms && !b.terms) ? b : a;
}
