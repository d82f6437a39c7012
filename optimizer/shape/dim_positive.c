/* Lower bounds that a model implies. The one that matters most is that an axis is not empty. */
#include <math.h>

#include "optimizer/ir/graph.h"
#include "optimizer/shape/polynomial.h"

static bool is_positive(struct dim a, enum footing footing, int depth);

static bool is_marked(const struct dims *dims, const struct atom *atom, enum footing footing)
{
    for (const struct binding *mark = atom->positives; mark; mark = mark->next)
        if (mark->value.constant <= footing && graph_encloses(mark->scope, dims->scope))
            return true;
    return atom->lowest[footing] >= 1;
}

static bool term_is_positive(const struct dims *dims, const struct term *term, enum footing footing,
                             int depth)
{
    for (size_t i = 0; i < term_degree(term); i++) {
        const struct atom *atom = atom_at(dims, term->atoms[i]);
        bool follows_operands = atom->kind == ATOM_BROADCAST || atom->kind == ATOM_MIN;
        if (!is_marked(dims, atom, footing) &&
            !(follows_operands && depth && is_positive(atom->a, footing, depth - 1) &&
              is_positive(atom->b, footing, depth - 1)))
            return false;
    }
    return term->coefficient > 0;
}

static bool is_positive(struct dim a, enum footing footing, int depth)
{
    if (dim_lowest_on(a, footing) >= 1)
        return true;
    a = dim_resolve(a);
    for (size_t i = 0; a.terms && i < a.terms->count; i++) {
        struct dims *dims = a.terms->dims;
        const struct term *term = &a.terms->items[i];
        if (dim_lowest(raw_add_scaled(a, term_as_dim(dims, *term), -1)) >= 0 &&
            term_is_positive(dims, term, footing, depth))
            return true;
    }
    return false;
}

bool dim_is_positive(struct dim a, enum footing footing)
{
    return is_positive(a, footing, MAX_NESTING) || dim_at_least(a, 1);
}

static void raise_lowest(struct atom *atom, enum footing from, double lowest)
{
    for (enum footing footing = from; footing < FOOTING_COUNT; footing++)
        atom->lowest[footing] = fmax(atom->lowest[footing], lowest);
}

static struct dims *learner_of(struct dim a)
{
    struct dims *dims = a.terms ? a.terms->dims : NULL;
    return dims && dims->learning ? dims : NULL;
}

void dim_require_at_least(struct dim a, int64_t constant)
{
    a = dim_resolve(a);
    struct dims *dims = learner_of(a);
    /* Bounds are kept without a scope, so only the main graph can teach them. */
    if (!dims || dims->scope->owner || dim_lowest(a) >= (double)constant)
        return;
    struct terms *terms = (struct terms *)a.terms;
    terms->lowest = (double)constant - (double)a.constant;
    struct atom *atom = terms->count == 1 ? term_lone_atom(dims, &terms->items[0]) : NULL;
    if (atom && terms->items[0].coefficient > 0)
        raise_lowest(atom, FOOTING_PROOF,
                     ceil(terms->lowest / (double)terms->items[0].coefficient));
    dims->lessons++;
}

static void require_positive_atom(struct dims *dims, struct atom *atom, enum footing footing)
{
    if (atom->lowest[FOOTING_PROOF] < 0 || is_marked(dims, atom, footing))
        return;
    if (dims->scope->owner) {
        binding_add(dims, &atom->positives, dim_of(footing));
    } else {
        raise_lowest(atom, footing, 1);
        dims->lessons++;
    }
    if (atom->kind == ATOM_BROADCAST) {
        dim_require_positive(atom->a, footing);
        dim_require_positive(atom->b, footing);
    }
}

void dim_require_positive(struct dim a, enum footing footing)
{
    a = dim_resolve(a);
    struct dims *dims = learner_of(a);
    bool is_product = dims && !a.constant && a.terms->count == 1;
    for (size_t i = 0; is_product && i < term_degree(&a.terms->items[0]); i++)
        require_positive_atom(dims, atom_at(dims, a.terms->items[0].atoms[i]), footing);
    if (footing == FOOTING_PROOF)
        dim_require_at_least(a, 1);
}
