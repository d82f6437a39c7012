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

static struct dim resolve_terms(struct terms *terms)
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

struct dim dim_resolve(struct dim a)
{
    if (!a.terms || !dim_is_known(a) || a.terms->dims->resolving > MAX_RESOLVE_DEPTH)
        return a;
    struct terms *terms = (struct terms *)a.terms;
    if (terms->memo.epoch != terms->dims->epoch)
        terms->memo = (struct memo){terms->dims->epoch, resolve_terms(terms)};
    struct dim result = raw_add_scaled(terms->memo.value, dim_of(a.constant), 1);
    return dim_is_known(result) ? result : a;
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

/* Divides by every atom that is in all terms and cannot be zero. */
static struct dim without_common_atoms(struct dim zero)
{
    struct dims *dims = zero.terms->dims;
    const struct term first = zero.terms->items[0];
    for (size_t i = 0; i < term_degree(&first); i++) {
        const struct atom *atom = atom_at(dims, first.atoms[i]);
        struct dim reduced = raw_div_exact(zero, atom_as_dim(dims, atom));
        if (atom->lowest >= 1 && dim_is_known(reduced))
            zero = reduced;
    }
    return zero;
}

static void bind(struct dims *dims, struct atom *atom, struct dim value)
{
    struct binding *binding = NEW(dims->arena, struct binding, 1);
    *binding = (struct binding){dims->scope, value, atom->bindings};
    atom->bindings = binding;
    if (dims->scope->owner)
        *LIST_PUSH(dims->arena, &dims->inner_bindings) = binding;
    dims->epoch++;
    dims->lessons++;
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

/* Solves `zero` = 0 for its youngest atom whose lower bound would not be lost by that. */
static void solve(struct dim zero)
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
        if (dim_is_known(value) && !may_mention(value, atom, &steps) &&
            dim_lowest(value) >= fmin(atom->lowest, 1)) {
            bind(dims, atom, value);
            if (atom->kind == ATOM_MIN && dim_equal(value, atom->a))
                release_smaller(dims, atom);
            return;
        }
    }
}

struct dim dim_require_equal(struct dim a, struct dim b)
{
    struct dim zero = dim_sub(a, b);
    if (dim_is_known(zero) && zero.terms && zero.terms->dims->learning) {
        zero = without_common_atoms(zero);
        if (zero.terms)
            solve(zero);
    }
    a = dim_resolve(a);
    b = dim_resolve(b);
    return !dim_is_known(a) || (a.terms && !b.terms) ? b : a;
}

void dim_require_at_least(struct dim a, int64_t constant)
{
    a = dim_resolve(a);
    if (!a.terms || !dim_is_known(a) || dim_lowest(a) >= (double)constant)
        return;
    struct terms *terms = (struct terms *)a.terms;
    struct dims *dims = terms->dims;
    /* Bounds are kept without a scope, so only the main graph can teach them. */
    if (!dims->learning || dims->scope->owner)
        return;
    terms->lowest = (double)constant - (double)a.constant;
    struct atom *atom = terms->count == 1 ? term_lone_atom(dims, &terms->items[0]) : NULL;
    if (atom && terms->items[0].coefficient > 0)
        atom->lowest = ceil(terms->lowest / (double)terms->items[0].coefficient);
    dims->lessons++;
}
