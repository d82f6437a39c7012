/* Arithmetic on elements: exact where both are symbolic integers, and on their bounds always. */
#include <math.h>

#include "optimizer/shape/element.h"

struct element element_between(double lowest, double highest)
{
    if (isnan(lowest) || isnan(highest))
        return element_unknown();
    bool is_whole = lowest == highest && lowest == floor(lowest) && fabs(lowest) < 0x1p53;
    return (struct element){is_whole ? dim_of((int64_t)lowest) : dim_unknown(), lowest, highest};
}

struct element element_unknown(void)
{
    return (struct element){dim_unknown(), -INFINITY, INFINITY};
}

struct element element_of_real(double real)
{
    return element_between(real, real);
}

struct element element_union(struct element a, struct element b)
{
    return (struct element){dim_equal(a.integer, b.integer) ? a.integer : dim_unknown(),
                            fmin(a.lowest, b.lowest), fmax(a.highest, b.highest)};
}

static struct element truth(bool proved, bool disproved)
{
    return element_between(proved, !disproved);
}

static bool is_below(struct element a, struct element b)
{
    return a.highest < b.lowest || dim_at_most(dim_add(a.integer, dim_of(1)), b.integer);
}

static bool is_at_most(struct element a, struct element b)
{
    return a.highest <= b.lowest || dim_at_most(a.integer, b.integer);
}

static struct element is_equal(struct element a, struct element b)
{
    return truth(is_at_most(a, b) && is_at_most(b, a), is_below(a, b) || is_below(b, a));
}

static struct element negation(struct element a)
{
    return truth(a.highest == 0, a.lowest == 1);
}

/* Zero times an infinity is NaN, about which nothing is known. */
static struct element product(struct element a, struct element b)
{
    const double corners[] = {a.lowest * b.lowest, a.lowest * b.highest, a.highest * b.lowest,
                              a.highest * b.highest};
    struct element result = {dim_mul(a.integer, b.integer), INFINITY, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(corners); i++) {
        result.lowest = isnan(corners[i]) ? -INFINITY : fmin(result.lowest, corners[i]);
        result.highest = isnan(corners[i]) ? INFINITY : fmax(result.highest, corners[i]);
    }
    return result;
}

static struct element exact_result(enum op op, struct element a, struct element b)
{
    switch (op) {
    case OP_CAST:
        return a;
    case OP_ADD:
        return (struct element){dim_add(a.integer, b.integer), a.lowest + b.lowest,
                                a.highest + b.highest};
    case OP_SUB:
        return (struct element){dim_sub(a.integer, b.integer), a.lowest - b.highest,
                                a.highest - b.lowest};
    case OP_NEG:
        return product(a, element_of_real(-1));
    case OP_MUL:
        return product(a, b);
    case OP_MIN:
    case OP_AND:
        return (struct element){dim_min(a.integer, b.integer), fmin(a.lowest, b.lowest),
                                fmin(a.highest, b.highest)};
    case OP_MAX:
    case OP_OR:
        return (struct element){dim_max(a.integer, b.integer), fmax(a.lowest, b.lowest),
                                fmax(a.highest, b.highest)};
    case OP_NOT:
        return negation(a);
    case OP_EQUAL:
        return is_equal(a, b);
    case OP_LESS:
        return truth(is_below(a, b), is_at_most(b, a));
    case OP_GREATER:
        return truth(is_below(b, a), is_at_most(a, b));
    case OP_LESS_OR_EQUAL:
        return truth(is_at_most(a, b), is_below(b, a));
    case OP_GREATER_OR_EQUAL:
        return truth(is_at_most(b, a), is_below(a, b));
    default:
        return element_unknown();
    }
}

/* Sizes and positions are taken to be exact in 32 bits, as an integer or as a float. */
static struct element rounded(enum dtype dtype, struct element a, bool is_cast)
{
    bool holds_sizes =
        dtype == DTYPE_I64 || dtype == DTYPE_I32 || dtype == DTYPE_F32 || dtype == DTYPE_F64;
    struct dim symbolic = holds_sizes && a.integer.terms ? a.integer : dim_unknown();
    struct element result = element_unknown();
    if (dtype_is_float(dtype))
        result = element_between(dtype_round(dtype, a.lowest), dtype_round(dtype, a.highest));
    else if (dim_is_known(symbolic) || (dtype == DTYPE_I64 && is_cast) ||
             (fabs(a.lowest) < 0x1p53 && fabs(a.highest) < 0x1p53 && dtype_is_integer(dtype) &&
              dtype_fits(dtype, (int64_t)a.lowest) && dtype_fits(dtype, (int64_t)a.highest)))
        result = element_between(trunc(a.lowest), trunc(a.highest));
    if (!dim_is_known(result.integer))
        result.integer = symbolic;
    return result;
}

struct element element_apply(enum op op, enum dtype dtype, struct element a, struct element b)
{
    struct element result = exact_result(op, a, b);
    if (dim_is_known(result.integer)) {
        result.lowest = fmax(result.lowest, dim_lowest(result.integer));
        result.highest = fmin(result.highest, dim_highest(result.integer));
    }
    return dtype == DTYPE_BOOL ? negation(is_equal(result, element_of_real(0)))
                               : rounded(dtype, result, op == OP_CAST);
}
